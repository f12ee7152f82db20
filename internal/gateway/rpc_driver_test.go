package gateway

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/ancestry"
)

func TestTheRestartSignalIsKeptOnlyWhileItsProcessLives(t *testing.T) {
	f, _ := newUnmanagedFinder(t, `{gateway: {port: 1}}`)
	first, _ := f.Last()
	driver := first.Driver.(*rpcDriver)
	child := exec.CommandContext(t.Context(), "sleep", "60")
	check(t, child.Start())
	process, err := ancestry.Identify(child.Process.Pid)
	check(t, err)
	driver.last.Set(rpcProcess{Process: process})
	driver.setRestartSignal(syscall.SIGUSR2)

	second, err := f.Find(t.Context())
	check(t, err)
	if got := second.Driver.(*rpcDriver).findProcess(); got != (rpcProcess{process, syscall.SIGUSR2}) {
		t.Errorf("after another search: %+v", got)
	}
	check(t, child.Process.Kill())
	_ = child.Wait() // it was killed
	if got := driver.findProcess(); got != (rpcProcess{}) {
		t.Errorf("after its end: %+v", got)
	}
}
