package install

import (
	"cmp"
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
	home              config.Home // clawsup's home for that user
	// sudo means that we are root on behalf of the user with this uid and gid.
	sudo     bool
	uid, gid int
}

// sudoUser returns who ran `sudo clawsup`. In a shell opened with sudo there is none: its user means to be root.
func sudoUser() string {
	name := os.Getenv("SUDO_USER")
	if os.Geteuid() != 0 || name == "root" || !strings.Contains(os.Getenv("SUDO_COMMAND"), filepath.Base(os.Args[0])) {
		return ""
	}
	return name
}

// findAccount returns the service's account. For a system service under sudo that
// is the user who ran sudo, and HOME is changed to theirs for the rest of the process.
func findAccount(home config.Home, system bool) (account, error) {
	name := sudoUser()
	if name == "" || !system {
		me, err := user.Current()
		if err != nil {
			return account{}, fmt.Errorf("cannot find this user's name: %w; set USER and HOME", err)
		}
		homeDir, err := config.ExpandHome("~")
		return account{Username: me.Username, HomeDir: homeDir, home: home}, err
	}
	found, err := user.Lookup(name)
	if err != nil {
		return account{}, fmt.Errorf("cannot find the account that ran sudo: %w", err)
	}
	uid, _ := strconv.Atoi(found.Uid) // always numbers on Unix
	gid, _ := strconv.Atoi(found.Gid)
	os.Setenv("HOME", found.HomeDir) // what ~ means, in the config too
	home, err = config.FindHome(cmp.Or(home.Profile, "default"))
	return account{Username: found.Username, HomeDir: found.HomeDir, home: home, sudo: true, uid: uid, gid: gid}, err
}

// asOwner does work with the account's own rights, so that root neither owns nor follows anything in its home.
func (a account) asOwner(work func() error) error {
	if !a.sudo {
		return work()
	}
	err := errors.Join(syscall.Setegid(a.gid), syscall.Seteuid(a.uid))
	if err != nil {
		err = fmt.Errorf("cannot act as %s: %w", a.Username, err)
	} else {
		err = work()
	}
	return errors.Join(err, syscall.Seteuid(0), syscall.Setegid(os.Getgid()))
}

// checkPrivileges refuses a system service without root, and a user service under sudo. verb is "install" or "uninstall".
func checkPrivileges(in service.Installation, verb string) error {
	switch {
	case in.System && os.Geteuid() != 0:
		return fmt.Errorf("a service of the machine needs root: run `sudo clawsup %s --system`", verb)
	case !in.System && sudoUser() != "":
		return fmt.Errorf("under sudo this would be root's own service: run `clawsup %s` without sudo, or add --system", verb)
	}
	return nil
}
