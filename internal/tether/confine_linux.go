package tether

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// confine lets this process and its children write only in dirs, and signal only each other, as far as the kernel has Landlock.
// They may also remove an empty folder beside the first, or nobody could remove that.
func confine(dirs, argv []string) ([]string, error) {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // without it the kernel chooses by size
	err := errors.Join(
		landlock.V3.BestEffort().RestrictPaths(
			landlock.RODirs("/"),
			landlock.RWDirs(dirs...).WithRefer(),
			landlock.RWFiles("/dev"),
			landlock.PathAccess(llsyscall.AccessFSRemoveDir, filepath.Dir(dirs[0])),
		),
		landlock.V6.BestEffort().RestrictScoped(),
	)
	if err != nil {
		return nil, fmt.Errorf("cannot confine the command: %w", err)
	}
	return argv, nil
}
