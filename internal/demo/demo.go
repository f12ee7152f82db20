// Package demo plays `clawsup demo`. It types real commands at a real daemon in
// a temporary home, and checks how each scene ends. Only the gateway is a stand-in.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// Kind says what a line of the demo is.
type Kind string

// The kinds of line.
const (
	Title   Kind = "title"
	Story   Kind = "story"
	Command Kind = "command"
	Output  Kind = "output"  // of the command before it
	Chat    Kind = "chat"    // a message that reached the owner's chat
	Checked Kind = "checked" // what was found to be true at the end of a scene
)

// Line is one thing to show. Its text may have several lines.
type Line struct {
	Kind Kind
	Text string
}

var scenes = []struct {
	title string
	play  func(*sandbox, context.Context) error
}{
	{"A restart that comes back to its task", (*sandbox).goodRestart},
	{"A config with a typo is refused", (*sandbox).refusal},
	{"A config that cannot start is refused in a rehearsal", (*sandbox).rehearsal},
	{"Without the rehearsal, it is rolled back", (*sandbox).rollback},
	{"An agent that is up but cannot think is caught", (*sandbox).revokedKey},
	{"A job that only says it worked is caught", (*sandbox).zeroWork},
}

// Play runs every scene with the clawsup at program. However it ends, no process or file is left.
func Play(ctx context.Context, program string, show func(Line)) (err error) {
	s := &sandbox{program: program, show: show}
	if s.home, err = os.MkdirTemp("", "clawsup-demo"); err != nil {
		return fmt.Errorf("cannot make a temporary home; set TMPDIR to a folder that you can write: %w", err)
	}
	defer func() { err = errors.Join(err, s.close()) }()
	failed := func(what string, err error) error {
		return fmt.Errorf("%s went wrong: %w\nThe daemon's log ends:\n%s", what, err, s.daemonLog())
	}
	if err := s.start(ctx); err != nil {
		return failed("the demo's start", err)
	}
	for i, scene := range scenes {
		s.print(Title, fmt.Sprintf("%d. %s", i+1, scene.title))
		if err := scene.play(s, ctx); err != nil {
			return failed(fmt.Sprint("scene ", i+1), err)
		}
	}
	return nil
}

// start brings the gateway up, and has the owner greet the agent so that it has a chat to answer in.
func (s *sandbox) start(ctx context.Context) error {
	s.print(Story, "This is the real clawsup in a temporary home, beside a built-in stand-in for\n"+
		"the OpenClaw gateway. Your own gateway and files are not touched.")
	if err := s.startDaemon(); err != nil {
		return err
	}
	if err := s.gateway.SendToAgent(ownerChat, "hello @@say:Good morning@@"); err != nil {
		return err
	}
	if err := awaitOnce(ctx, s.gateway.Chat, "Good morning"); err != nil {
		return err
	}
	s.shownMessages = 1
	_, err := s.healthyPID(ctx)
	return err
}

// healthyPID waits until clawsup sees a healthy gateway.
func (s *sandbox) healthyPID(ctx context.Context) (pid int, err error) {
	err = await(ctx, "a healthy gateway", func() (bool, error) {
		status, err := queryJSON[record.Status](ctx, s, "status")
		pid = status.Gateway.PID
		return status.Gateway.State == record.GatewayHealthy, err
	})
	return pid, err
}

// restart runs `clawsup restart`, and returns the gateway's pid before and after.
func (s *sandbox) restart(ctx context.Context, exitCode int, flags ...string) (before, after int, err error) {
	if before, err = s.healthyPID(ctx); err != nil {
		return 0, 0, err
	}
	if err := s.run(ctx, exitCode, append([]string{"restart"}, flags...)...); err != nil {
		return 0, 0, err
	}
	after, err = s.healthyPID(ctx)
	return before, after, err
}

func (s *sandbox) goodRestart(ctx context.Context) error {
	const next, back = "next: open x.com and check the login", "Back. Checking the login now."
	s.print(Story, "A restart wipes the agent's train of thought, so clawsup saves the task first.")
	before, after, err := s.restart(ctx, 0, "--task", "apply the browser profile", "--context", next, "--resume-message", back)
	if err != nil {
		return err
	}
	err = errors.Join(awaitOnce(ctx, s.gateway.Chat, back), awaitOnce(ctx, s.gateway.Prompts, next), s.awaitAgent(ctx, 1), s.showChat())
	if err != nil {
		return err
	}
	if after == before {
		return fmt.Errorf("the old gateway, pid %d, is still serving", before)
	}
	s.print(Checked, fmt.Sprintf("Pid %d replaced %d. The chat got the message, and the agent its context, once.", after, before))
	return nil
}

// awaitAgent waits for the agent's answer to its nth wake, so that it shows in the scene that it belongs to.
func (s *sandbox) awaitAgent(ctx context.Context, n int) error {
	return await(ctx, "the agent's answer", func() (bool, error) {
		messages, err := s.gateway.Chat()
		answers := slices.DeleteFunc(messages, func(m standin.Message) bool { return m.Text != standin.Reply })
		return len(answers) >= n, err
	})
}

// writeCandidate writes the gateway's config with one more entry.
func (s *sandbox) writeCandidate(name, entry string) error {
	return s.write(name, strings.Replace(s.config, "{\n", "{\n  "+entry+",\n", 1))
}

func (s *sandbox) checkConfigKept() error {
	if data, err := os.ReadFile(s.gateway.ConfigFile()); err != nil || string(data) != s.config {
		return errors.Join(errors.New("the gateway's config is not the good one"), err)
	}
	return nil
}

func (s *sandbox) refusal(ctx context.Context) error {
	s.print(Story, `typo.json spells "browser" as "browsr". Restarting on it would leave the gateway down.`)
	if err := s.writeCandidate("typo.json", `"browsr": {"enabled": true}`); err != nil {
		return err
	}
	return s.expectRefusal(ctx, "turn on the browser", "typo.json")
}

func (s *sandbox) rehearsal(ctx context.Context) error {
	s.print(Story, "hooks.json passes the gateway's own validator, and then kills it at start.\n"+
		"clawsup boots it apart first, beside the gateway that serves.")
	if err := s.writeCandidate("hooks.json", `"hooks": {"enabled": true}`); err != nil {
		return err
	}
	if verdict, err := queryJSON[record.Rehearsal](ctx, s, "rehearse"); err != nil || verdict.Verdict == record.RehearsalSkipped {
		s.print(Story, "This machine cannot show it now: "+verdict.Detail)
		return err
	}
	return s.expectRefusal(ctx, "turn on hooks", "hooks.json")
}

func (s *sandbox) expectRefusal(ctx context.Context, task, file string) error {
	before, after, err := s.restart(ctx, 3, "--task", task, "--apply-config", file)
	if err = errors.Join(err, s.checkConfigKept()); err != nil {
		return err
	}
	if after != before {
		return fmt.Errorf("the gateway was restarted: pid %d became %d", before, after)
	}
	s.print(Checked, fmt.Sprintf("Exit 3. Pid %d never stopped serving, and its config is untouched.", before))
	return nil
}

func (s *sandbox) rollback(ctx context.Context) error {
	s.print(Story, "Some faults show only in the real gateway. Skipping the rehearsal plays one.")
	_, after, err := s.restart(ctx, 4, "--task", "turn on hooks", "--apply-config", "hooks.json", "--no-rehearsal")
	if err != nil {
		return err
	}
	const reason = "Changed keys: hooks"
	if err := errors.Join(s.checkConfigKept(), awaitOnce(ctx, s.gateway.Chat, reason), s.awaitAgent(ctx, 2), s.showChat()); err != nil {
		return err
	}
	s.print(Checked, fmt.Sprintf("Exit 4. Pid %d serves on the good config, and the owner was told why.", after))
	return nil
}

func (s *sandbox) zeroWork(ctx context.Context) error {
	const job = "morning-brief"
	s.print(Story, "This job reports success and exits 0, but never writes its brief.")
	if err := s.run(ctx, 1, "run", job, "--expect-file", "brief.md", "--", "echo", "Brief written."); err != nil {
		return err
	}
	if err := errors.Join(awaitOnce(ctx, s.gateway.Chat, job), s.showChat()); err != nil {
		return err
	}
	runs, err := queryJSON[[]record.Run](ctx, s, "runs")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(runs, func(r record.Run) bool { return r.Job == job && r.Verdict == record.VerdictZeroWork }) {
		return fmt.Errorf("the run was not judged %s", record.VerdictZeroWork)
	}
	s.print(Checked, "The run is recorded as zero_work, and the owner was told.")
	return nil
}
