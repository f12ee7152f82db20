package install

import (
	"os"
	"os/user"
	"path/filepath"
	"testing"

	"github.com/clawsup/clawsup/service"
)

// underSudo sets the variables that sudo would for that user and command.
func underSudo(t *testing.T, name, command string) {
	t.Setenv("SUDO_USER", name)
	t.Setenv("SUDO_COMMAND", command)
}

func TestPrivilegesForEachKindOfAccount(t *testing.T) {
	for _, tt := range []struct {
		name, sudoUser, sudoCommand string
		system                      bool
		asRoot, asUser              string // what the refusal says, if there is one
	}{
		{name: "the user's service"},
		{name: "the system's service", system: true, asUser: "sudo clawsup install --system"},
		{name: "the user's service under sudo", sudoUser: "me", sudoCommand: os.Args[0], asRoot: "root's own service"},
		{name: "the system's service under sudo", sudoUser: "me", sudoCommand: os.Args[0], system: true, asUser: "needs root"},
		{name: "a shell opened with sudo", sudoUser: "me", sudoCommand: "/bin/bash"},
		{name: "root's own sudo", sudoUser: "root", sudoCommand: os.Args[0]},
	} {
		t.Run(tt.name, func(t *testing.T) {
			underSudo(t, tt.sudoUser, tt.sudoCommand)
			want := tt.asUser
			if os.Geteuid() == 0 {
				want = tt.asRoot
			}
			if err := checkPrivileges(service.Installation{System: tt.system}, "install"); !failsWith(err, want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestWithoutSudoTheAccountIsOurOwn(t *testing.T) {
	me, err := user.Current()
	must(t, err)
	home := newHome(t)
	for _, system := range []bool{false, true} {
		got, err := findAccount(home, system)
		if want := (account{Username: me.Username, HomeDir: os.Getenv("HOME"), home: home}); err != nil || got != want {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	}
}

func TestUnderSudoTheSystemsServiceIsTheCallers(t *testing.T) {
	caller, err := user.Lookup("nobody")
	if os.Geteuid() != 0 || err != nil {
		t.Skip("it needs root, and the account nobody")
	}
	underSudo(t, caller.Username, os.Args[0])
	t.Setenv("HOME", os.Getenv("HOME")) // so that it is put back
	t.Setenv("OPENCLAW_PROFILE", "overridden")
	home := newHome(t)
	for profile, folder := range map[string]string{"": ".clawsup", "work": ".clawsup-work"} {
		home.Profile = profile
		got, err := findAccount(home, true)
		if err != nil || !got.sudo || got.Username != caller.Username || got.home.Dir != filepath.Join(caller.HomeDir, folder) {
			t.Errorf("profile %q: got %+v and %v", profile, got, err)
		}
	}
}
