package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

func (s Session) ack(ctx context.Context, args string) (string, error) {
	target, length, err := cutLength(args)
	if err != nil {
		return "", err
	}
	if target == "" {
		return "", errors.New("name the problem's id or its job; `clawsup incidents` lists them")
	}
	done, err := s.Acknowledge(ctx, unquote(target), length)
	if i := strings.LastIndex(target, " "); err != nil && length == 0 && i > 0 { // "ack backup 8h", unless a job has that name
		if length, lengthErr := parseLength(target[i+1:]); lengthErr == nil {
			done, err = s.Acknowledge(ctx, unquote(target[:i]), length)
		}
	}
	return ops.DescribeAcknowledged(done, time.Now()), err
}

// askWhich answers a command that needs a restart's id. It never guesses, since a request may have come since the one that the owner read.
func (s Session) askWhich(ctx context.Context, verb string) (string, error) {
	restarts, err := s.Restarts(ctx, mostListed)
	if waiting := waitingList(restarts, verb); waiting != "" {
		return prose.Paragraphs("Send the command with its id.", waiting), err
	}
	return "No restart waits for your approval.", err
}

func (s Session) approve(ctx context.Context, id string) (string, error) {
	if id == "" {
		return s.askWhich(ctx, "approve")
	}
	r, err := s.Approve(ctx, restart.ParseID(id))
	return fmt.Sprintf("Restart %s is approved, and goes ahead now.", r.ID), err
}

func (s Session) cancel(ctx context.Context, id string) (string, error) {
	if id == "" {
		return s.askWhich(ctx, "cancel")
	}
	r, err := s.Cancel(ctx, id)
	return fmt.Sprintf("Restart %s is cancelled.", r.ID), err
}

func (s Session) restart(ctx context.Context, args string) (string, error) {
	if flag, task := firstWord(args); !strings.EqualFold(flag, "task") && isFlag(flag, "task") {
		args = task
	}
	return s.request(ctx, record.Request{Task: cmp.Or(unquote(args), "you asked for it in the chat")})
}

// request answers at once, so that the reply is out before the gateway stops. The outbox brings the rest.
func (s Session) request(ctx context.Context, request record.Request) (string, error) {
	request.ID, request.OwnerChat = restart.NewID(), s.Owner
	r, err := s.Submit(ctx, request)
	return fmt.Sprintf("Restart %s is accepted. clawsup checks the config first, and tells you how it went.", r.ID), err
}

// undo asks first if it would set conversations aside or remove these commands. The answer is the same command with an id.
func (s Session) undo(ctx context.Context, args string) (string, error) {
	flag, id := firstWord(args)
	if !isFlag(flag, "to") {
		id = args
	}
	dryRun := isFlag(args, "dry-run")
	if dryRun {
		id = ""
	}
	choices, err := s.UndoChoices(ctx)
	if err != nil {
		return "", err
	}
	choice, err := ops.ChooseUndo(choices, id)
	if err != nil {
		return "", err
	}
	warning := ""
	if slices.ContainsFunc(choice.Changes, changesChatPlugin) {
		warning = "That takes these chat commands away too, until `clawsup chat setup` is run in a terminal."
	}
	if dryRun || id == "" && (choice.Update != nil || warning != "") {
		return prose.Lines(s.DescribeUndo(choice), warning, "To go ahead, send `/clawsup undo "+choice.ID+"`"), nil
	}
	accepted, err := s.request(ctx, record.Request{Task: ops.UndoTask(choice), UndoTo: choice.ID})
	return prose.Lines(s.DescribeUndo(choice), accepted), err
}

func changesChatPlugin(change record.ConfigChange) bool {
	return slices.Contains(change.Keys, "plugins.entries."+openclaw.ChatPlugin+".enabled")
}

func (s Session) pause(ctx context.Context, args string) (string, error) {
	rest, length, err := cutLength(args)
	if err == nil && rest != "" {
		length, err = parseLength(rest)
	}
	if err != nil {
		return "", err
	}
	pause, until := &record.Pause{Since: time.Now()}, "you send `/clawsup unpause`"
	if args != "" {
		pause.Until = pause.Since.Add(length)
		until = prose.Clock(pause.Until, pause.Since)
	}
	return "Paused: clawsup does not recover the gateway or alert about it until " + until + ".", s.SetPause(ctx, pause)
}

func (s Session) unpause(ctx context.Context, args string) (string, error) {
	if err := noArguments("unpause", args); err != nil {
		return "", err
	}
	return "Not paused: clawsup watches and recovers the gateway.", s.SetPause(ctx, nil)
}
