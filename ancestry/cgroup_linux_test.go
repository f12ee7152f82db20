package ancestry

import (
	"os"
	"testing"
)

func TestOnlyAServiceCountsAsAService(t *testing.T) {
	const user = "/user.slice/user-1000.slice/user@1000.service"
	for cgroups, want := range map[string]string{
		"0::" + user + "/app.slice/gateway.service\n":                   user + "/app.slice/gateway.service",
		"4:cpu:/\n1:name=systemd:/system.slice/gateway.service\n0::/\n": "/system.slice/gateway.service",
		"0::" + user + "\n":                                "",
		"0::" + user + "/app.slice/run-r1.scope\n":         "",
		"0::/user.slice/user-1000.slice/session-3.scope\n": "",
		"4:cpu:/system.slice/docker.service\n0::/\n":       "",
	} {
		if got := parseService(cgroups); got != want {
			t.Errorf("%q: got %q, want %q", cgroups, got, want)
		}
	}
}

func TestAProcessThatMerelySharesOurCgroupIsNotTheMainOne(t *testing.T) {
	child, _ := start(t, "sleep", "600")
	if SameService(os.Getpid(), child) {
		t.Error("our own child counts as the main process of our service")
	}
}
