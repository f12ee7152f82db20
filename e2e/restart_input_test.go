package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func TestBadRestartRequestTouchesNothing(t *testing.T) {
	s := openSite(t, "child")
	good, tooLong := readFile(t, s.config), strings.Repeat("x", 64<<10+1)
	apply := func(file string) []string { return []string{"--task", "bad input", "--apply-config", file} }
	file := func(name, text string) []string {
		writeFile(t, s.home.path(name), text)
		return apply(name)
	}
	edited := func(name, key string, value any) []string { return file(name, string(s.configWith(key, value))) }
	taken := freePort(t)
	takePort(t, taken)

	for _, tt := range []struct {
		flags []string
		exit  int
		says  []string
	}{
		{nil, 2, []string{"--task"}},
		{[]string{"--task", ""}, 2, []string{"--task"}},
		{[]string{"--task", " \n\t"}, 2, []string{"--task"}},
		{[]string{"--task", tooLong}, 2, []string{"--task", "64 KiB"}},
		{[]string{"--task", "bad input", "--context", tooLong}, 2, []string{"--context", "64 KiB"}},
		{[]string{"--task", "bad input", "--resume-message", tooLong}, 2, []string{"--resume-message", "64 KiB"}},
		{[]string{"--task", "caf\xe9"}, 2, []string{"UTF-8"}},
		{[]string{"--task", "bad", "input"}, 2, []string{"input"}},
		{[]string{"--task", "bad input", "--session", "agent:main:nobody"}, 3, []string{"agent:main:nobody"}},
		{apply("nowhere.json"), 2, []string{"nowhere.json"}},
		{apply(s.home.userHome), 2, []string{"directory"}},
		{file("empty.json", ""), 3, nil},
		{file("cut.json", good[:len(good)/2]), 3, []string{"parse"}},
		{edited("typo.json", "gateway.prot", 1), 3, []string{"prot"}},
		// These pass the gateway's validator.
		{edited("modeless.json", "gateway.mode", nil), 3, []string{"gateway.mode"}},
		{edited("passwordless.json", "gateway.auth", object{"mode": "password"}), 3, []string{"gateway.auth.password"}},
		{edited("unset.json", "gateway.auth.token", object{"source": "env", "id": "NOT_SET"}), 3, []string{"NOT_SET"}},
		{edited("taken.json", "gateway.port", taken), 3, []string{fmt.Sprint(taken), fmt.Sprint("pid ", os.Getpid())}},
	} {
		r := s.home.run(append([]string{"restart"}, tt.flags...)...)
		r.command = fmt.Sprintf("%.120s", r.command)
		if r.code != tt.exit {
			t.Errorf("want exit %d: %v", tt.exit, r)
		}
		r.says(tt.says...)
		s.wantBoots(1)
		if readFile(t, s.config) != good || strings.Contains(r.stdout+r.stderr, gatewayToken) {
			t.Fatalf("the config changed, or its token was shown: %v", r)
		}
	}
	s.chat.never(t, "bad input")
	s.hook.never(t, "bad input")

	// A port that is free is allowed, and the daemon follows the gateway there.
	s.port = freePort(t)
	s.restart("move", "--apply-config", s.candidate("gateway.port", s.port), "--resume-message", resumeMessage).exits(0)
	s.chat.once(t, resumeMessage)
	s.wantBoots(2)
}

func TestRestartIsRefusedWhenTheInstallIsBroken(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) { // as a user who cannot read every file
		return
	}
	s := newSite(newHome(t))
	s.home.run("restart", "--task", "no gateway yet").exits(3).says("openclaw gateway")

	s.open("systemd")
	must(t, os.Chmod(s.config, 0))
	s.restart("unreadable").exits(3).says(s.config, "permission denied")
	must(t, os.Chmod(s.config, 0o600))

	must(t, os.Rename(s.program, s.program+".gone"))
	s.restart("no program").exits(3).says(s.program)
	must(t, os.Rename(s.program+".gone", s.program))

	s.daemon.stop()
	s.configure("systemd", `token = "not-the-token"`)
	s.startDaemon()
	if r := s.restart("wrong token").exits(3).says("token"); strings.Contains(r.stdout+r.stderr, "not-the-token") {
		t.Errorf("the token was shown: %v", r)
	}
	s.configure("systemd", `unit = "elsewhere.service"`)
	s.daemon.stop()
	s.restart("wrong unit").exits(3).says("elsewhere.service")
	s.wantBoots(1)

	// A gateway that is down is no reason to refuse.
	s.configure("systemd")
	s.startDaemon()
	systemctl(t, "stop", s.unit())
	s.restart("from cold", "--resume-message", resumeMessage).exits(0)
	s.awaitEnd("from cold", record.RestartCompleted)
	s.chat.once(t, resumeMessage)
	s.wantBoots(2)
}
