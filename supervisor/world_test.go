package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

// The words in a simulated config that decide its fate.
const (
	invalidConfig = "invalid" // the validator refuses it, and the gateway dies on it
	fatalConfig   = "fatal"   // only the gateway dies on it
)

// process is one simulated gateway.
type process struct {
	pid    int
	config string
	// It is ready at readyAt, or dies then if its config is bad. Once told to stop it goes at goneAt.
	born, readyAt, askedAt, goneAt time.Time
	frozen                         bool
}

// world is a gateway under a manager like systemd, on the fake clock. Time moves it on whenever it is looked at.
type world struct {
	mu   sync.Mutex // guards everything
	file string
	// touched is told before clawsup ends a process or starts one.
	touched func(verb string, p *process)

	boot, drain time.Duration
	respawn     bool // the manager starts another after a death

	process  *process
	runs     int
	startAt  time.Time // of a queued start
	stopped  bool
	exit     string
	respawns int
	stranger bool
	// byOwner means that the present stop is the owner's.
	byOwner bool

	// turns counts how often each wake's text has reached the model.
	turns map[string]int
	keys  map[string]bool
}

func (w *world) config() string {
	data, _ := os.ReadFile(w.file)
	return string(data)
}

func (w *world) advance() {
	for now := time.Now(); ; {
		p := w.process
		switch {
		case p == nil && !w.startAt.IsZero() && !w.startAt.After(now):
			w.runs++
			w.process = &process{pid: 100 + w.runs, config: w.config(), born: w.startAt, readyAt: w.startAt.Add(w.boot)}
			w.startAt, w.exit = time.Time{}, ""
		case p == nil || p.frozen && (p.goneAt.IsZero() || now.Sub(p.askedAt) < simStopTimeout):
			return
		case !p.goneAt.IsZero() && !p.goneAt.After(now):
			w.end("exit 0", p.goneAt)
		case p.goneAt.IsZero() && !p.readyAt.After(now) && (w.stranger || strings.Contains(p.config, invalidConfig) || strings.Contains(p.config, fatalConfig)):
			w.end("exit 1", p.readyAt)
		default:
			return
		}
	}
}

func (w *world) end(exit string, at time.Time) {
	asked := !w.process.goneAt.IsZero()
	switch w.process, w.exit = nil, exit; {
	case w.stopped:
	case asked:
		w.startAt = at
	case w.respawn:
		w.startAt = at.Add(time.Second)
		w.respawns++
	}
}

// stop asks the gateway to end. Unless the service is stopped, another follows.
func (w *world) stop() {
	switch p := w.process; {
	case p == nil && w.stopped:
		w.startAt = time.Time{}
	case p == nil:
		w.startAt = time.Now()
	case p.goneAt.IsZero():
		p.askedAt, p.goneAt = time.Now(), time.Now().Add(w.drain)
	}
}

func (w *world) serving() bool {
	p := w.process
	return p != nil && !p.frozen && p.goneAt.IsZero() && !p.readyAt.After(time.Now())
}

// do runs one change or reading of the world, brought up to date.
func (w *world) do(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance()
	f()
	w.advance()
}

var errKilled = errors.New("this daemon has been killed")

// hands is the world as one daemon reaches it. A daemon that has been killed reaches nothing.
type hands struct {
	*world
	daemon *simDaemon
}

// call is do, with the chance of the daemon dying just before it or just after.
func (h hands) call(f func()) error {
	if h.daemon.mayDie() {
		return errKilled
	}
	if h.do(f); h.daemon.mayDie() {
		return errKilled
	}
	return nil
}

func (hands) Name() string                                       { return "systemd" }
func (h hands) ConfigFile() string                               { return h.file }
func (hands) OwnGoodFile() string                                { return "" }
func (hands) Clobbered([]byte) bool                              { return false }
func (hands) InstalledVersion() string                           { return "" }
func (hands) Mask(text string) string                            { return text }
func (hands) LastLines(context.Context, time.Time, int) []string { return []string{"last words"} }
func (hands) Obstacle(s record.Sighting) string                  { return s.Stranger }
func (hands) diagnose(record.Process) string                     { return "a tree" }
func (hands) endedCleanly(context.Context, string) bool          { return false }
func (hands) updating() bool                                     { return false }

func (h hands) State(context.Context) (s record.Service, err error) {
	h.do(func() {
		s = record.Service{Run: fmt.Sprint("run", h.runs), Exit: h.exit, Respawns: h.respawns, Phase: record.ServiceFailed}
		switch p := h.process; {
		case p != nil && !p.goneAt.IsZero():
			s.Phase, s.PID = record.ServiceStopping, p.pid
		case p != nil:
			s.Phase, s.PID = record.ServiceRunning, p.pid
		case !h.startAt.IsZero():
			s.Phase = record.ServiceWaiting
		case h.stopped:
			s.Phase = record.ServiceStopped
		}
	})
	return s, nil
}

func (h hands) Restart(context.Context, string) error {
	return h.call(func() {
		h.touched("restart", h.process)
		h.stopped, h.byOwner = false, false
		h.stop()
	})
}

func (h hands) Stop(context.Context) error {
	return h.call(func() {
		h.touched("stop", h.process)
		h.stopped, h.byOwner = true, false
		h.stop()
	})
}

func (h hands) Start(context.Context) error {
	return h.call(func() {
		if h.process == nil || !h.process.goneAt.IsZero() {
			h.touched("start", nil)
			h.stopped, h.byOwner = false, false
			h.stop()
		}
	})
}

func (h hands) Kill(context.Context) error {
	return h.call(func() {
		if h.process != nil {
			h.touched("kill", h.process)
			h.end("killed by SIGKILL", time.Now())
		}
	})
}

const strangerPID = 7

func (h hands) Signal(target record.Process, _ syscall.Signal) (got bool) {
	_ = h.call(func() {
		if target.PID == strangerPID {
			h.touched("kill", &process{pid: strangerPID})
		} else if got = h.process != nil && h.process.pid == target.PID; got {
			h.touched("kill", h.process)
			h.end("killed by SIGKILL", time.Now())
		}
	})
	return got
}

func (h hands) Probe(ctx context.Context) (health record.Health) {
	h.do(func() {
		switch p := h.process; {
		case h.stranger:
			health.Answer = record.AnswerForeign
		case p == nil || p.readyAt.After(time.Now()) && (p.frozen || time.Until(p.readyAt) > h.boot/4):
			health.Answer = record.AnswerClosed
		case p.frozen:
			health.Answer = record.AnswerSilent
		case !p.goneAt.IsZero():
			health.Answer = record.AnswerDraining
		case p.readyAt.After(time.Now()):
			health.Answer = record.AnswerStarting
		default:
			health.Answer, health.Uptime = record.AnswerReady, time.Since(p.born)
		}
	})
	if health.Answer == record.AnswerSilent {
		rest(ctx, time.Second, nil)
	}
	return health
}

func (h hands) Around(ctx context.Context, health record.Health) record.Sighting {
	s := record.Sighting{Health: health}
	s.Service, _ = h.State(ctx)
	if health.Answer == record.AnswerForeign {
		s.Listener.PID, s.Stranger = strangerPID, "a stranger"
	} else if health.Answer != record.AnswerClosed {
		s.Listener.PID = s.Service.PID
	}
	return s
}

func (h hands) identify(s record.Sighting) (p record.Process, age time.Duration) {
	h.do(func() {
		if h.process != nil && h.process.pid == s.Service.PID {
			p.PID, age = s.Service.PID, time.Since(h.process.born)
		}
	})
	return p, age
}

func (h hands) BootedOnFile(s record.Sighting) (booted bool) {
	h.do(func() { booted = h.process != nil && h.process.pid == s.Listener.PID && h.process.config == h.config() })
	return booted
}

func (h hands) Validate(ctx context.Context, file string) ([]record.Objection, error) {
	data, err := os.ReadFile(file)
	if !rest(ctx, 300*time.Millisecond, nil) || h.daemon.mayDie() {
		return nil, errKilled
	}
	if strings.Contains(string(data), invalidConfig) {
		return []record.Objection{{Key: "key", Message: "unknown"}}, nil
	}
	return nil, err
}

func (h hands) Connect(context.Context) (restart.Conn, error) {
	var serving bool
	if h.do(func() { serving = h.serving() }); !serving {
		return nil, errors.New("the gateway is unavailable")
	}
	return simConn{h}, nil
}

type simConn struct{ h hands }

func (simConn) Generation(context.Context) (record.Generation, error) {
	return record.Generation{}, nil
}
func (simConn) ConfigApplied(context.Context) (bool, error)             { return false, nil }
func (simConn) Channels(context.Context) ([]record.ChannelState, error) { return nil, nil }
func (simConn) StartChannel(context.Context, string) error              { return nil }
func (simConn) Drains() bool                                            { return true }
func (simConn) Busy(context.Context) (bool, error)                      { return false, nil }
func (simConn) MainSession() string                                     { return "main" }
func (simConn) Calling(context.Context) ([]string, error)               { return nil, nil }
func (simConn) Close()                                                  {}

func (simConn) Conversation(_ context.Context, key string) (record.Conversation, error) {
	return record.Conversation{Key: key, Chat: record.Chat{Channel: "chat", To: "owner"}}, nil
}

func (c simConn) Wake(_ context.Context, _ record.Conversation, key, text string) error {
	return c.h.call(func() {
		c.h.keys[key] = true
		c.h.turns[text]++
	})
}

func (c simConn) Turn(_ context.Context, _, key string) (turn record.Turn, err error) {
	c.h.do(func() {
		if turn.State = record.TurnUnknown; c.h.keys[key] {
			turn.State = record.TurnFinished
		}
	})
	return turn, nil
}
