package service

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/clawsup/clawsup/internal/record"
)

// childState is what the next daemon must know if this one is killed.
type childState struct {
	Process     record.Process `json:"process"`  // the latest gateway, alive or not
	Stopping    bool           `json:"stopping"` // it has been asked to end
	KeepStopped bool           `json:"held"`     // no other is to start
	Attempt     string         `json:"attempt"`  // the latest restart
}

func (s childState) startID() string {
	if s.Process.PID == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d", s.Process.PID, s.Process.StartTicks)
}

// loadChildState returns the zero state for a missing file, or one that a power cut damaged.
func loadChildState(path string) childState {
	var s childState
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &s) != nil {
		return childState{}
	}
	return s
}

// save overwrites the file with one write of a fixed size, which a kill cannot
// split and a full disk does not refuse. It does not sync: that would slow
// every respawn, and no gateway outlives the kernel.
func (s childState) save(path string) error {
	data, err := json.Marshal(s)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	}
	if err == nil {
		_, err = fmt.Fprintf(file, "%-1023s\n", data)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot record the gateway's process: %w", err)
	}
	return nil
}
