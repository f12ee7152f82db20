package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/service"
)

// account is the user whom clawsup's service runs as.
type account struct {
	Username, HomeDir string
	// sudo means that we are root on behalf of the user with this uid and gid.
	sudo     bool
	uid, gid int
}

// sudoer returns who ran `sudo clawsup`. In a shell opened with sudo there is none: its user means to be root.
func sudoer() string {
	if os.Geteuid() != 0 || os.Getenv("SUDO_USER") == "root" || !strings.Contains(os.Getenv("SUDO_COMMAND"), filepath.Base(os.Args[0])) {
		return ""
	}
	return os.Getenv("SUDO_USER")
}

// becomeOwner returns the service's account. Under sudo, it also turns a.home into that account's.
func (a *app) becomeOwner(system bool) (account, error) {
	name := sudoer()
	if name == "" || !system {
		me, err := user.Current()
		if err != nil {
			return account{}, fmt.Errorf("cannot find this user's name: %w; set USER and HOME", err)
		}
		home, err := config.ExpandHome("~")
		return account{Username: me.Username, HomeDir: home}, err
	}
	found, err := user.Lookup(name)
	if err != nil {
		return account{}, fmt.Errorf("cannot find the account that ran sudo: %w", err)
	}
	uid, _ := strconv.Atoi(found.Uid) // always numbers on Unix
	gid, _ := strconv.Atoi(found.Gid)
	os.Setenv("HOME", found.HomeDir) // what ~ means, in the config too
	a.home, err = config.FindHome(a.profile)
	return account{found.Username, found.HomeDir, true, uid, gid}, err
}

// asOwner does work with the account's own rights, so that root neither owns nor follows anything in its home.
func (o account) asOwner(work func() error) error {
	if !o.sudo {
		return work()
	}
	err := errors.Join(syscall.Setegid(o.gid), syscall.Seteuid(o.uid))
	if err != nil {
		err = fmt.Errorf("cannot act as %s: %w", o.Username, err)
	} else {
		err = work()
	}
	return errors.Join(err, syscall.Seteuid(0), syscall.Setegid(os.Getgid()))
}

// mayChange returns an error unless we have the right rights for the verb, install or uninstall.
func mayChange(in service.Installation, verb string) error {
	switch {
	case in.System && os.Geteuid() != 0:
		return fmt.Errorf("a service of the machine needs root: run `sudo clawsup %s --system`", verb)
	case !in.System && sudoer() != "":
		return fmt.Errorf("under sudo this would be root's own service: run `clawsup %s` without sudo, or add --system", verb)
	}
	return nil
}

func isInstalled(in service.Installation) bool {
	_, err := os.Lstat(in.File())
	return err == nil
}
