package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

func (s *systemd) Launch(ctx context.Context) (record.LaunchSpec, error) {
	unit, err := s.read(ctx)
	if err != nil {
		return record.LaunchSpec{}, err
	}
	return unit.Launch()
}

// read reads the unit's files as they are now, which is what queue has systemd load.
func (s *systemd) read(ctx context.Context) (*unitfile.Unit, error) {
	p, err := s.show(ctx, "Id", "LoadState", "FragmentPath")
	if err != nil {
		return nil, err
	}
	if p["FragmentPath"] == "" || p["LoadState"] == "masked" {
		return nil, fmt.Errorf("cannot read the %s: it is %s", s, p["LoadState"])
	}
	dropIns, err := s.dropIns(ctx, p["Id"])
	if err != nil {
		return nil, err
	}
	out, err := s.ctl(ctx, "show-environment")
	if err != nil {
		return nil, err
	}
	env, err := unitfile.SplitSystemctlList(out)
	if err != nil {
		return nil, errors.New("cannot read the output of `systemctl show-environment`")
	}
	manager := unitfile.UserManager(env)
	if s.system {
		manager = unitfile.SystemManager(env)
	}
	return manager.ReadUnit(p["Id"], p["FragmentPath"], dropIns)
}

// dropIns returns the drop-ins that are on disk for the unit with this id.
func (s *systemd) dropIns(ctx context.Context, id string) ([]string, error) {
	out, err := s.ctl(ctx, "show", "--property=UnitPath", "--value") // without a unit, this shows the manager
	if err != nil {
		return nil, err
	}
	dirs, err := unitfile.SplitSystemctlList(out)
	if err != nil {
		return nil, fmt.Errorf("cannot read systemd's unit path: %w", err)
	}
	return unitfile.Manager{}.DropIns(id, dirs), nil
}

// edited reports whether the unit's files have changed since systemd read them.
func (s *systemd) edited(ctx context.Context) (bool, error) {
	p, err := s.show(ctx, "Id", "NeedDaemonReload", "DropInPaths")
	if err != nil || p["NeedDaemonReload"] == "yes" {
		return err == nil, err
	}
	// systemd does not notice a drop-in in a new folder.
	onDisk, err := s.dropIns(ctx, p["Id"])
	loaded, _ := unitfile.SplitSystemctlList(p["DropInPaths"]) // what cannot be read counts as edited
	return len(onDisk) != len(loaded), err
}

func (s *systemd) LastLines(ctx context.Context, since time.Time, n int) []string {
	if lines := lastLinesOf(s.logFiles(ctx), since, n); len(lines) > 0 {
		return lines
	}
	args := []string{"--user-unit=" + s.unit, "--quiet", "--all", "--output=cat", "--lines=" + strconv.Itoa(n)}
	if s.system {
		args[0] = "--unit=" + s.unit
	}
	if !since.IsZero() {
		args = append(args, fmt.Sprintf("--since=@%d.%06d", since.Unix(), since.Nanosecond()/1000))
	}
	// Newest first, because some versions count --lines from --since otherwise.
	args = append(args, "--reverse")
	// A program that never ran has printed nothing, and then systemd's own lines say why.
	for _, match := range [][]string{{"_TRANSPORT=stdout"}, {"--priority=warning"}} {
		if out, err := systemTool("journalctl").run(ctx, append(args, match...)...); err == nil && strings.TrimSpace(out) != "" {
			lines := lastLines(out, n)
			slices.Reverse(lines)
			return lines
		}
	}
	return nil
}

// logFiles returns the files that take the unit's output in place of the journal.
func (s *systemd) logFiles(ctx context.Context) []string {
	unit, err := s.read(ctx)
	if err != nil {
		return nil
	}
	var paths []string
	for _, key := range []string{"StandardError", "StandardOutput"} {
		if kind, path, _ := strings.Cut(unit.Last("Service", key).Value, ":"); kind == "append" || kind == "file" || kind == "truncate" {
			if path, err := unit.Expand(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
