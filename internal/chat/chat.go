// Package chat answers the owner's /clawsup commands. Each parses its words, calls an operation and writes a reply for a phone.
// The caller has made sure that the sender is the owner.
package chat

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// mostListed keeps a reply to about one screen.
const mostListed = 10

// Session is one command of the owner's.
type Session struct {
	ops.Client
	Wording incident.Wording
	// Owner is the chat that hears of the restarts which the command asks for.
	Owner record.Chat

	// The daemon does these itself, since through its socket it could be taken for the agent.
	Acknowledge func(ctx context.Context, target string, length time.Duration) (record.Acknowledged, error)
	Approve     func(ctx context.Context, id string) (record.Restart, error)
	Submit      func(context.Context, record.Request) (record.Restart, error)
}

// command is one of the words that can follow /clawsup.
type command struct {
	name, usage string
	run         func(s Session, ctx context.Context, args string) (string, error)
}

func commands() []command {
	return []command{
		{"status", "status: is the agent working?", Session.status},
		{"incidents", "incidents: what is wrong, and what to do", Session.incidents},
		{"runs", "runs [JOB]: the latest runs", Session.runs},
		{"restarts", "restarts [ID]: how a restart went", Session.restarts},
		{"ack", "ack ID or JOB [for 2h]: dismiss a problem", Session.ack},
		{"approve", "approve ID: let a restart go ahead", Session.approve},
		{"cancel", "cancel ID: call it off", Session.cancel},
		{"restart", "restart [WHY]: restart the gateway", Session.restart},
		{"undo", "undo: go back to the last config that worked", Session.undo},
		{"pause", "pause [for 2h]: leave the gateway alone", Session.pause},
		{"unpause", "unpause: watch it again", Session.unpause},
	}
}

// Answer carries out what the owner typed after /clawsup, and returns the reply, which the caller masks.
func (s Session) Answer(ctx context.Context, typed string) string {
	name, args := firstWord(typed)
	n := slices.IndexFunc(commands(), func(c command) bool { return strings.EqualFold(c.name, name) })
	if n < 0 {
		return help(name)
	}
	reply, err := commands()[n].run(s, ctx, args)
	if err != nil {
		reply = "Nothing was done. " + prose.Sentence(s.Wording.InChat(err.Error()))
	}
	return prose.Printable(reply)
}

func help(typed string) string {
	var lines []string
	if typed != "" && !strings.EqualFold(typed, "help") {
		lines = append(lines, "There is no command "+prose.Truncate(prose.Printable(typed), 40)+". These exist:")
	}
	for _, c := range commands() {
		lines = append(lines, "/clawsup "+c.usage)
	}
	return prose.Lines(lines...)
}

func firstWord(text string) (word, rest string) {
	text = strings.TrimSpace(strings.Trim(text, "`")) // a command that is copied from an alert may bring its quote
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

// unquote takes off the quotes that a shell needs, and those that a phone puts in their place.
func unquote(text string) string {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		if inner, opened := strings.CutPrefix(text, pair[0]); opened && strings.HasSuffix(inner, pair[1]) {
			return strings.TrimSuffix(inner, pair[1])
		}
	}
	return text
}

// isFlag reports whether word is this flag, with its hyphens, with the dash that a phone makes of them, or with none.
func isFlag(word, name string) bool {
	return strings.EqualFold(strings.TrimLeft(word, "-–—"), name)
}

// cutLength takes "for 2h" or "--for 2h" off the end of args. length is 0 if there is none.
// A bare "for" that no digit follows is part of a name.
func cutLength(args string) (rest string, length time.Duration, err error) {
	words := strings.Fields(strings.Replace(args, "for=", "for ", 1))
	for n, word := range slices.Backward(words) {
		typed := strings.Join(words[n+1:], " ")
		if !isFlag(word, "for") || strings.EqualFold(word, "for") && (typed == "" || !unicode.IsDigit(rune(typed[0]))) {
			continue
		}
		length, err = parseLength(typed)
		return strings.Join(words[:n], " "), length, err
	}
	return args, 0, nil
}

func parseLength(typed string) (time.Duration, error) {
	length, err := config.ParseDuration(typed)
	if err == nil && length == 0 {
		err = errors.New("the time must be more than 0, such as 2h")
	}
	return length, err
}

func noArguments(name, args string) error {
	if args != "" {
		return errors.New("`/clawsup " + name + "` takes nothing after it")
	}
	return nil
}
