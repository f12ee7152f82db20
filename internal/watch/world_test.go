package watch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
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
	// suppressed means that the breaker keeps its channel off.
	suppressed bool
	// cannotStart means that it dies as on a bad config.
	cannotStart bool
}

func (p *process) doomed() bool {
	return p.cannotStart || strings.Contains(p.config, invalidConfig) || strings.Contains(p.config, fatalConfig)
}

// world is a gateway under a manager like systemd, on the fake clock. Time moves it on whenever it is looked at.
type world struct {
	mu   sync.Mutex // guards everything
	file string
	// touched is told before clawsup ends a process or starts one.
	touched func(verb string, p *process)
	// lifted is told before clawsup starts the channel.
	lifted func()

	boot, drain time.Duration
	respawn     bool // the manager starts another after a death

	process   *process
	runs      int
	startAt   time.Time // of a queued start
	stopped   bool
	exit      string
	respawns  int
	portTaken bool
	// uncleanEnds counts the processes that have ended unasked. From the third on, the breaker is tripped.
	uncleanEnds int
	// channelBroken means that the channel does not connect, even once it is started.
	channelBroken bool
	// installBroken means that every start fails, on any config.
	installBroken bool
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
			w.process.suppressed, w.process.cannotStart = w.uncleanEnds >= 3, w.installBroken || !w.releaseStarts()
			w.startAt, w.exit = time.Time{}, ""
		case p == nil || p.frozen && (p.goneAt.IsZero() || now.Sub(p.askedAt) < simStopTimeout):
			return
		case !p.goneAt.IsZero() && !p.goneAt.After(now):
			w.end("exit 0", p.goneAt)
		case p.goneAt.IsZero() && !p.readyAt.After(now) && (w.portTaken || p.doomed()):
			w.end("exit 1", p.readyAt)
		default:
			return
		}
	}
}

func (w *world) end(exit string, at time.Time) {
	asked := !w.process.goneAt.IsZero()
	w.process, w.exit = nil, exit
	if !asked {
		w.uncleanEnds++
	}
	switch {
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

// simGateway is the world as one daemon reaches it. A daemon that has been killed reaches nothing.
type simGateway struct {
	*world
	daemon *simDaemon
}

// call is do, with the chance of the daemon dying just before it or just after.
func (g simGateway) call(f func()) error {
	if g.daemon.mayDie() {
		return errKilled
	}
	g.do(f)
	if g.daemon.mayDie() {
		return errKilled
	}
	return nil
}

func (simGateway) Name() string                                       { return "systemd" }
func (g simGateway) ConfigFile() string                               { return g.file }
func (simGateway) OwnGoodFile() string                                { return "" }
func (simGateway) Clobbered([]byte) bool                              { return false }
func (simGateway) OtherConfigFiles([]byte) (_, _ []string)            { return nil, nil }
func (simGateway) Mask(text string) string                            { return text }
func (simGateway) LastLines(context.Context, time.Time, int) []string { return []string{"last words"} }
func (simGateway) Obstacle(s record.Observation) string               { return s.ForeignListener }
func (simGateway) DescribeTree(record.Process) string                 { return "a tree" }
func (simGateway) EndedCleanly(context.Context, string) bool          { return false }
func (simGateway) RecordedCrash(context.Context, string) string       { return "" }
func (simGateway) Updating() bool                                     { return false }

func (g simGateway) State(context.Context) (s record.Service, err error) {
	g.do(func() {
		s = record.Service{StartID: fmt.Sprint("run", g.runs), Exit: g.exit, Respawns: g.respawns, Phase: record.ServiceFailed}
		switch p := g.process; {
		case p != nil && !p.goneAt.IsZero():
			s.Phase, s.PID = record.ServiceStopping, p.pid
		case p != nil:
			s.Phase, s.PID = record.ServiceRunning, p.pid
		case !g.startAt.IsZero():
			s.Phase = record.ServiceWaiting
		case g.stopped:
			s.Phase = record.ServiceStopped
		}
	})
	return s, nil
}

func (g simGateway) Restart(context.Context, string) error {
	return g.call(func() {
		g.touched("restart", g.process)
		g.stopped, g.byOwner = false, false
		g.stop()
	})
}

func (g simGateway) Stop(context.Context) error {
	return g.call(func() {
		g.touched("stop", g.process)
		g.stopped, g.byOwner = true, false
		g.stop()
	})
}

func (g simGateway) Start(context.Context) error {
	return g.call(func() {
		if g.process == nil || !g.process.goneAt.IsZero() {
			g.touched("start", nil)
			g.stopped, g.byOwner = false, false
			g.stop()
		}
	})
}

func (g simGateway) Kill(context.Context) error {
	return g.call(func() {
		if g.process != nil {
			g.touched("kill", g.process)
			g.end("killed by SIGKILL", time.Now())
		}
	})
}

func (g simGateway) LiftBreaker(_ context.Context, channels []string) (awaited []string, err error) {
	awaited = channels
	err = g.call(func() {
		if g.serving() {
			g.lifted()
			g.process.suppressed = false
			if !g.channelBroken {
				awaited = nil
			}
		}
	})
	return awaited, err
}

const foreignPID = 7

func (g simGateway) Signal(target record.Process, _ syscall.Signal) (got bool) {
	_ = g.call(func() {
		if target.PID == foreignPID {
			g.touched("kill", &process{pid: foreignPID})
		} else if g.process != nil && g.process.pid == target.PID {
			got = true
			g.touched("kill", g.process)
			g.end("killed by SIGKILL", time.Now())
		}
	})
	return got
}

func (g simGateway) Probe(ctx context.Context) (health record.Health) {
	g.do(func() {
		switch p := g.process; {
		case g.portTaken:
			health.Answer = record.AnswerForeign
		case p == nil || p.readyAt.After(time.Now()) && (p.frozen || time.Until(p.readyAt) > g.boot/4):
			health.Answer = record.AnswerClosed
		case p.frozen:
			health.Answer = record.AnswerSilent
		case !p.goneAt.IsZero():
			health.Answer = record.AnswerDraining
		case p.readyAt.After(time.Now()):
			health.Answer = record.AnswerStarting
		case p.suppressed:
			health = openclaw.ReadHealth(http.StatusOK, []byte(`{"ready":true,"failing":[],"suppressed":["chat"]}`))
			health.Uptime = time.Since(p.born)
		default:
			health.Answer, health.Uptime = record.AnswerReady, time.Since(p.born)
		}
	})
	if health.Answer == record.AnswerSilent {
		loop.Sleep(ctx, time.Second, nil)
	}
	return health
}

func (g simGateway) Inspect(ctx context.Context, health record.Health) record.Observation {
	s := record.Observation{Health: health}
	s.Service, _ = g.State(ctx)
	if health.Answer == record.AnswerForeign {
		s.Listener.PID, s.ForeignListener = foreignPID, "another program"
	} else if health.Answer != record.AnswerClosed {
		s.Listener.PID = s.Service.PID
	}
	return s
}

func (g simGateway) Identify(s record.Observation) (p record.Process, age time.Duration) {
	g.do(func() {
		if g.process != nil && g.process.pid == s.Service.PID {
			p.PID, age = s.Service.PID, time.Since(g.process.born)
		}
	})
	return p, age
}

func (g simGateway) BootedOn(s record.Observation, _ configs.Set) (booted bool) {
	g.do(func() { booted = g.process != nil && g.process.pid == s.Listener.PID && g.process.config == g.config() })
	return booted
}

func (g simGateway) Validate(ctx context.Context, set configs.Set) ([]record.Objection, error) {
	if !loop.Sleep(ctx, 300*time.Millisecond, nil) || g.daemon.mayDie() {
		return nil, errKilled
	}
	if strings.Contains(string(set.Main.Data), invalidConfig) {
		return []record.Objection{{Key: "key", Message: "unknown"}}, nil
	}
	return nil, nil
}

func (g simGateway) Connect(context.Context) (restart.Conn, error) {
	var serving bool
	g.do(func() { serving = g.serving() })
	if !serving {
		return nil, errors.New("the gateway is unavailable")
	}
	return simConn{g}, nil
}

type simConn struct{ g simGateway }

func (c simConn) Generation(context.Context) (record.Generation, error) {
	return record.Generation{Version: c.Version()}, nil
}
func (simConn) ConfigApplied(context.Context, configs.Set) (bool, error) { return false, nil }
func (simConn) Channels(context.Context) ([]record.ChannelState, error)  { return nil, nil }
func (simConn) StartChannel(context.Context, string) error               { return nil }
func (simConn) DrainsOnStop() bool                                       { return true }
func (simConn) Busy(context.Context) (bool, error)                       { return false, nil }
func (simConn) MainSession() string                                      { return "main" }
func (simConn) CallingSessions(context.Context) ([]string, error)        { return nil, nil }
func (simConn) Close()                                                   {}

func (simConn) Conversation(_ context.Context, key string) (record.Conversation, error) {
	return record.Conversation{Key: key, Chat: record.Chat{Channel: "chat", To: "owner"}}, nil
}

func (c simConn) Wake(_ context.Context, _ record.Conversation, key, text string) error {
	return c.g.call(func() {
		c.g.keys[key] = true
		c.g.turns[text]++
	})
}

func (c simConn) Turn(_ context.Context, _, key string) (turn record.Turn, err error) {
	c.g.do(func() {
		turn.State = record.TurnUnknown
		if c.g.keys[key] {
			turn.State = record.TurnFinished
		}
	})
	return turn, nil
}
