package service

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Init does the work of pid 1 in a container. It runs this program again with
// the same arguments, passes signals on, collects orphans, and returns that
// copy's exit code. A daemon cannot collect orphans itself: it would take exit
// codes that its own commands are waiting for.
func Init() (exitCode int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 1, fmt.Errorf("cannot find this program: %w", err)
	}
	signals, childEnded := make(chan os.Signal, 16), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	signal.Notify(childEnded, syscall.SIGCHLD)
	defer signal.Stop(signals)
	defer signal.Stop(childEnded)
	// In a session of its own, it gets a terminal's Ctrl-C once, from us.
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}}
	daemon, err := syscall.ForkExec(self, os.Args, attr)
	if err != nil {
		return 1, fmt.Errorf("cannot run %s: %w", self, err)
	}
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case pid == daemon && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == daemon:
			return status.ExitStatus(), nil
		case pid > 0:
			continue
		}
		select {
		case sig := <-signals:
			_ = syscall.Kill(daemon, sig.(syscall.Signal))
		case <-childEnded:
		}
	}
}
