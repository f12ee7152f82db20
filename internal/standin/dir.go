package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// Dir is the stand-in's state directory, usually ~/.openclaw. Everything that
// steers or watches it is a file in there, so it works across restarts and
// while the gateway is down.
type Dir string

const (
	faultsFile  = "faults.json"
	cronFile    = "cron.json"
	recordsFile = "records.json"
	schemaFile  = "schema.json"
	bootsFile   = "boots.jsonl"
	chatFile    = "chat.jsonl"
	modelFile   = "model.jsonl"
	toolsFile   = "tools.jsonl"
	inboundFile = "inbound.jsonl"
	lostFile    = "lost.jsonl"
)

// Faults make the stand-in misbehave. The zero value is a healthy gateway.
// Version, SlowBoot, SlowStart and DieAfter are read at each boot, the rest at each use.
type Faults struct {
	// OnlyWith limits the faults to a gateway that runs a config holding this text.
	OnlyWith string `json:",omitempty"`
	// OnlyRelease limits them to the time in which this release is installed. See Install.
	OnlyRelease string `json:",omitempty"`

	Version     string        `json:",omitempty"` // changes the reported version, and nothing else
	SlowBoot    time.Duration `json:",omitempty"` // the port stays closed this long
	SlowStart   time.Duration `json:",omitempty"` // then the probes say "starting" this long
	LongDrain   time.Duration `json:",omitempty"` // a stop or restart drains at least this long
	SlowSend    time.Duration `json:",omitempty"` // the chat takes this long over a message
	SlowConnect time.Duration `json:",omitempty"` // the channel is "starting" this long, while /readyz says 200
	DieAfter    time.Duration `json:",omitempty"` // exits 1 this long after it is ready

	CannotStart bool `json:",omitempty"` // exits 1 before it opens its port, as on a database that it cannot migrate
	UpdateFails bool `json:",omitempty"` // the updater gives up with the package half replaced
	SlowUpdate  bool `json:",omitempty"` // the updater waits at that point for as long as this is set

	MissesEdits bool `json:",omitempty"` // an edit of the config goes unnoticed for as long as this is set, as on a busy machine

	ChannelDown       bool `json:",omitempty"` // disconnected and sending fails, though /readyz says 200
	ChannelFailing    bool `json:",omitempty"` // the same, once /readyz has noticed and says 503
	ChannelSuppressed bool `json:",omitempty"` // held back by the crash breaker: it sends, but does not receive
	ChannelStopped    bool `json:",omitempty"` // with ChannelSuppressed: its owner has stopped it too
	RefuseSend        bool `json:",omitempty"` // the chat refuses every message
	LoseInbound       bool `json:",omitempty"` // messages to the agent fail, and are kept as dead letters until ResubmitLost

	RevokedBotToken bool   `json:",omitempty"` // the chat refuses every bot token
	NewBotToken     string `json:",omitempty"` // the chat accepts this token in place of BotToken
	RevokedKey      bool   `json:",omitempty"` // the model refuses every API key
	NewKey          string `json:",omitempty"` // the model accepts this key in place of APIKey

	BrokenPlugins      []string `json:",omitempty"` // the ids of plugins that threw as they loaded
	NoHandshake        bool     `json:",omitempty"` // connect gets no answer, as when the whole state database is damaged
	DatabaseError      string   `json:",omitempty"` // what reading the state database fails with
	AgentDatabaseError string   `json:",omitempty"` // what reading a transcript fails with
	Login              *Login   `json:",omitempty"`

	ModelStatus  int  `json:",omitempty"` // the model's HTTP status; a turn retries for as long as it is 429 or 5xx
	PromptTokens int  `json:",omitempty"` // what each model call reports, in place of 120
	HungModel    bool `json:",omitempty"` // model calls get no answer for as long as this is set
	KeepWorking  bool `json:",omitempty"` // turns call one tool after another for as long as this is set

	SilentWake bool     `json:",omitempty"` // the model answers NO_REPLY to all but a chat message
	FailTurn   bool     `json:",omitempty"` // the model answers with an error
	Busy       []string `json:",omitempty"` // conversations that are in the middle of an exec call; new turns queue
}

func (f Faults) version() string { return cmp.Or(f.Version, installedVersion(), defaultVersion) }

func (f Faults) disconnected() bool { return f.ChannelDown || f.ChannelFailing }

// Boot is one attempt to start, in a new process or inside the old one.
type Boot struct {
	PID    int
	ID     string
	At     time.Time
	Config string // the file as it was read
}

// Message is what a chat, the model or the agent was sent.
type Message struct {
	To   string // the chat's id, or the conversation's key
	Text string
	At   time.Time
}

// Cron is what cron.list and cron.runs answer with, in the gateway's own shapes.
type Cron struct {
	Jobs []json.RawMessage
	Runs []json.RawMessage // newest first
}

// ConfigFile returns the usual path of the gateway's config.
func (d Dir) ConfigFile() string { return filepath.Join(string(d), "openclaw.json") }

// SetFaults replaces the faults.
func (d Dir) SetFaults(f Faults) error { return d.save(faultsFile, f) }

// SetCron replaces the scheduled jobs and their history. A running gateway pushes a cron event.
func (d Dir) SetCron(c Cron) error { return d.save(cronFile, c) }

// SendToAgent sends text to the agent as the person in chat. It waits in line while
// the gateway is down. `@@exec:CMD@@` in it makes the agent run CMD, and
// `@@say:TEXT@@` sets its reply.
func (d Dir) SendToAgent(chat, text string) error {
	return d.append(inboundFile, Message{chat, text, time.Now()})
}

// Heartbeat has the agent take a heartbeat turn, in line with the messages to it. It is silent unless prompt has `@@say:TEXT@@`.
func (d Dir) Heartbeat(prompt string) error { return d.SendToAgent(heartbeatSender, prompt) }

// ResubmitLost sends the agent the messages that LoseInbound kept from it, which clears the dead letters.
func (d Dir) ResubmitLost() error {
	lost, err := readLines[Message](d.path(lostFile))
	err = errors.Join(err, os.RemoveAll(d.path(lostFile)))
	for _, m := range lost {
		err = errors.Join(err, d.append(inboundFile, m))
	}
	return err
}

// Boots lists every attempt to start, oldest first, the failed ones too.
func (d Dir) Boots() ([]Boot, error) { return readLines[Boot](d.path(bootsFile)) }

// Chat lists the messages that reached a chat, oldest first.
func (d Dir) Chat() ([]Message, error) { return readLines[Message](d.path(chatFile)) }

// Prompts lists what the model was asked, oldest first.
func (d Dir) Prompts() ([]Message, error) { return readLines[Message](d.path(modelFile)) }

// ToolResults lists the output of the agent's commands, oldest first.
func (d Dir) ToolResults() ([]Message, error) { return readLines[Message](d.path(toolsFile)) }

// path keeps the gateway's own state apart from the files that stand for the world outside, which no backup turns back.
func (d Dir) path(name string) string {
	if name == recordsFile || name == cronFile || name == schemaFile {
		return filepath.Join(string(d), "state", name)
	}
	return filepath.Join(string(d), "logs", "standin", name)
}

// faults returns those that apply to a gateway running config.
func (d Dir) faults(config []byte) Faults {
	var f Faults
	exitOnError(d.load(faultsFile, &f))
	release := installedVersion()
	if !bytes.Contains(config, []byte(f.OnlyWith)) || f.OnlyRelease != "" && f.OnlyRelease != release {
		return Faults{}
	}
	return f
}

// load leaves v alone when the file does not exist.
func (d Dir) load(name string, v any) error {
	data, err := os.ReadFile(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("cannot read %s: %w", d.path(name), err)
	}
	return nil
}

func (d Dir) save(name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(d.path(name)), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(d.path(name), data, 0o600)
}

func (d Dir) append(name string, v any) error {
	if err := os.MkdirAll(filepath.Dir(d.path(name)), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(v), f.Close())
}

// readLines leaves out a last line that is still being written.
func readLines[T any](path string) ([]T, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var items []T
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var item T
		if err := json.Unmarshal(line, &item); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, err)
		}
		items = append(items, item)
	}
	return items, nil
}

// exitOnError ends the gateway when it cannot use its state directory. Carrying on
// would hide from a test something that happened.
func exitOnError(err error) {
	if err != nil {
		logf("cannot use the state directory: %v", err)
		os.Exit(1)
	}
}

func logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s [gateway] %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), fmt.Sprintf(format, args...))
}
