package supervisor

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
)

func TestEachProfileKeepsAPortOfItsOwn(t *testing.T) {
	other, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	usual, account := config.HTTP{Listen: other.Addr().String()}, t.TempDir()
	// open returns the address that a daemon gets, and ends that daemon.
	open := func(profile string, settings config.HTTP) string {
		home := config.Home{Dir: filepath.Join(account, ".clawsup"), Profile: profile}
		if profile != "" {
			home.Dir += "-" + profile
		}
		if err := home.Create(); err != nil {
			t.Fatal(err)
		}
		listener, err := listen(home, settings)
		if err != nil {
			return ""
		}
		defer listener.Close()
		return listener.Addr().String()
	}
	if got := open("", usual) + open("work", config.HTTP{Listen: usual.Listen, ListenGiven: true}); got != "" {
		t.Errorf("a port that another program has was given up for %s", got)
	}
	other.Close()
	work, plain, third := open("work", usual), open("", usual), open("third", usual)
	if work != usual.Listen || plain == "" || third == "" || plain == work || third == work || third == plain {
		t.Errorf("with %s as the usual address, the profiles got %q, %q and %q", usual.Listen, work, plain, third)
	}
	if got := open("third", usual); got != third {
		t.Errorf("a profile moved from %s to %s", third, got)
	}
}
