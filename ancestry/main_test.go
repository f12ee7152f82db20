package ancestry

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/isolate"
)

// TestMain lets the test binary play a wrapper: "hold DIR CMD…", "end DIR CMD…", "signal DIR CMD…",
// "guard DIR", "pidfile FILE" or "race DIR".
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || strings.HasPrefix(os.Args[1], "-") {
		isolate.Run(m.Run)
		return
	}
	if err := play(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		fmt.Println(err)
		os.Exit(75)
	}
}

func play(role, path string, argv []string) error {
	switch role {
	case KillCommand:
		return KillFamily(must(strconv.Atoi(path)), argv[0])
	case "guard":
		return Guard(path, "agent")
	case "pidfile":
		return GuardPIDFile(path, 0)
	case "race":
		return race(path)
	}
	lock, err := Acquire(path, "agent", "the holder", 0)
	if err != nil {
		return err
	}
	defer lock.Release()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
	family := must(StartFamily(cmd, FamilyOptions{Lock: lock, OwnGroup: true, Killer: self()}))
	for _, err := os.Stat(path + "/end"); role != "hold" && err != nil; _, err = os.Stat(path + "/end") {
		time.Sleep(5 * time.Millisecond)
	}
	switch role {
	case "end":
		err = family.End(200 * time.Millisecond)
	case "signal":
		family.Signal(syscall.SIGTERM)
	}
	<-family.Exited()
	if code := must(family.Close()); code != 0 && role != "end" {
		return fmt.Errorf("exit %d", code)
	}
	return err
}

// race enters the lock three times, and fails if anyone else is inside.
func race(dir string) error {
	for entered := 0; entered < 3; {
		lock, err := Acquire(dir, "agent", "a racer", 0)
		if _, held := errors.AsType[*HeldError](err); held {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		if err := errors.Join(err, os.Mkdir(dir+"/inside", 0o700)); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
		if err := os.Remove(dir + "/inside"); err != nil {
			return err
		}
		lock.Release()
		entered++
	}
	return nil
}

func self() string { return must(os.Executable()) }
