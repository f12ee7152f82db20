package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"howett.net/plist"

	"github.com/clawsup/clawsup/internal/unitfile"
)

// ownPlist is the job that clawsup writes for itself.
type ownPlist struct {
	Label                string
	ProgramArguments     []string
	EnvironmentVariables map[string]string
	UserName             string `plist:",omitempty"`
	WorkingDirectory     string
	StandardOutPath      string
	StandardErrorPath    string
	RunAtLoad, KeepAlive bool
	ThrottleInterval     int
	ExitTimeOut          int
	ProcessType          string
}

func (l *launchd) file() string { return l.plist }

func (l *launchd) render(in Installation) (string, error) {
	job := ownPlist{
		Label: l.label, ProgramArguments: in.Argv, EnvironmentVariables: map[string]string{},
		WorkingDirectory: in.Dir, StandardOutPath: in.LogFile, StandardErrorPath: in.LogFile,
		RunAtLoad: true, KeepAlive: true, ThrottleInterval: 3,
		ExitTimeOut: in.stopSeconds(),
		ProcessType: "Interactive", // any other type throttles jobs and a child gateway too
	}
	if l.domain == "system" {
		job.UserName = in.User
	}
	for _, pair := range in.Env {
		key, value, _ := strings.Cut(pair, "=")
		job.EnvironmentVariables[key] = value
	}
	text, err := plist.MarshalIndent(job, plist.XMLFormat, "\t")
	if err != nil {
		return "", fmt.Errorf("cannot write the plist: %w", err)
	}
	return strings.ReplaceAll(string(text), "{{", "{&#123;") + "\n", nil
}

func (l *launchd) reachable(ctx context.Context) error {
	_, _, err := l.print(ctx)
	switch {
	case err == nil, errors.Is(err, unitfile.ErrNotLoaded):
		return nil
	case l.domain != "system":
		return fmt.Errorf("%w; log in at the Mac's screen, or run `sudo clawsup install --system`", err)
	}
	return err
}

func (l *launchd) register(_ context.Context, text string) error {
	service, err := libraryService(l.label, l.domain == "system", text)
	if err != nil {
		return err
	}
	return service.Install()
}

func (l *launchd) activate(ctx context.Context) error {
	if _, _, err := l.print(ctx); errors.Is(err, unitfile.ErrNotLoaded) {
		return l.load(ctx)
	}
	return l.reload(ctx)
}

// unregister does without kardianos, whose `launchctl unload` names no domain and waits for a drain.
func (l *launchd) unregister(ctx context.Context) error {
	if err := l.Stop(ctx); err != nil {
		return err
	}
	return os.Remove(l.plist)
}
