package config

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
)

// The placeholders of a job's message.
const (
	DatePlaceholder   = "{date}"
	OutputPlaceholder = "{output}"
	FilePlaceholder   = "{file}"
)

var placeholder = pattern.New(`\{\s*[\pL\pN_.]+\s*\}`)

// HasRecipients reports whether the job's announcement goes to its own recipients, and not to the owner.
func (j Job) HasRecipients() bool { return len(j.Notify) > 0 || j.To != "" }

// Chat is the chat that the job's announcement goes to. It is zero if the job names none.
func (j Job) Chat() record.Chat { return parseChat(j.To) }

func (j *Job) checkAnnouncement(c checker) {
	for _, key := range []string{"notify", "to", "message"} {
		if c.has(key) && c.has("announce") && !j.Announce {
			c.fail(key, "is never used, since announce is false; remove one of the two")
			return
		}
	}
	j.Announce = j.Announce || c.has("notify") || c.has("to") || c.has("message")
	j.checkChannels(c)
	j.checkMessage(c)
	if c.has("to") && c.cfg.Gateway.Kind != KindOpenClaw {
		c.fail("to", "needs an OpenClaw gateway to post it, but gateway.kind is %q; use notify with a [[notify]] channel",
			c.cfg.Gateway.Kind)
	} else if c.has("to") {
		c.chat("to", j.To)
	}
}

// checkChannels also spells each name as its channel does.
func (j *Job) checkChannels(c checker) {
	if c.has("notify") && len(j.Notify) == 0 {
		c.fail("notify", "is empty; name a [[notify]] channel, or remove the key")
	}
	var names []string
	for _, n := range c.cfg.Notify {
		names = append(names, n.Name)
	}
	for i, name := range j.Notify {
		n := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(name)) })
		switch {
		case n >= 0:
			j.Notify[i] = names[n]
		case strings.Contains(name, ":"):
			c.fail("notify", "has %q, but it takes the names of [[notify]] channels; for a chat, write to = %[1]q", name)
		case len(names) == 0:
			c.fail("notify", "has %q, but there is no [[notify]] channel; add one with that name", name)
		default:
			c.fail("notify", "has %q, which is no [[notify]] channel; the nearest name is %q", name, nearest(name, names))
		}
	}
}

func (j *Job) checkMessage(c checker) {
	if c.has("message") && strings.TrimSpace(j.Message) == "" {
		c.fail("message", "is empty; write the text to send, or remove the key")
	}
	known := []string{DatePlaceholder, OutputPlaceholder, FilePlaceholder}
	for _, name := range placeholder().FindAllString(j.Message, -1) {
		if !slices.Contains(known, name) {
			c.fail("message", "has the unknown placeholder %s; the known ones are %s", name, english.OxfordWordSeries(known, "and"))
		}
	}
	if strings.Contains(j.Message, FilePlaceholder) && j.Expect.File == "" {
		c.fail("message", "has %s, but the job expects no file; set expect.file, or use %s", FilePlaceholder, OutputPlaceholder)
	}
}
