package tether

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/clawsup/clawsup/ancestry"
)

// sandboxNice keeps a command in a sandbox from slowing the gateway's answers. Any more, and it would starve on a busy machine.
const sandboxNice = 4

// Hold is the holder. It runs argv until that ends, ctx ends or the caller closes line, and returns its exit code.
func Hold(ctx context.Context, line io.Reader, options Options, argv []string) (exitCode int, err error) {
	family := ancestry.FamilyOptions{OwnGroup: true}
	if family.Killer, err = os.Executable(); err != nil {
		return 0, err
	}
	if options.LockDir != "" {
		if family.Lock, err = ancestry.Acquire(options.LockDir, lockName, argv[0], 0); err != nil {
			return 0, err
		}
		defer family.Lock.Release()
	}
	if options.Sandbox != "" {
		defer options.removeFiles()
		if argv, err = confine(options.writable(), argv); err != nil {
			return 0, err
		}
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	members, err := ancestry.StartFamily(cmd, family)
	if err != nil {
		return 0, err
	}
	if options.Sandbox != "" {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, sandboxNice) // it may be lower already
	}
	ctx, callerGone := context.WithCancel(ctx)
	defer callerGone()
	go func() { // it ends with the process
		_, _ = io.Copy(io.Discard, line)
		callerGone()
	}()
	select {
	case <-members.Exited():
	case <-ctx.Done():
	}
	if err := members.End(0); err != nil {
		return 0, err
	}
	return members.Close()
}

// writable lists the sandbox, and then any other folder that the command may write.
func (o Options) writable() []string {
	if o.Outside == "" {
		return []string{o.Sandbox}
	}
	return []string{o.Sandbox, filepath.Dir(o.Outside)}
}

func (o Options) removeFiles() {
	os.RemoveAll(o.Sandbox)
	outside, _ := filepath.Glob(o.Outside) // none for a bad pattern
	for _, path := range outside {
		os.Remove(path)
	}
}
