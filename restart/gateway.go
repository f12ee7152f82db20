package restart

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// Gateway is what a restart needs of the server, and of whatever keeps it running.
type Gateway interface {
	// These are as in service.Driver.
	Name() string
	State(ctx context.Context) (record.Service, error)
	Restart(ctx context.Context, attempt string) error
	Stop(ctx context.Context) error
	Start(ctx context.Context) error
	Kill(ctx context.Context) error

	// LastLines returns the end of its log, masked.
	LastLines(ctx context.Context, since time.Time, n int) []string

	// Probe asks the gateway how it is, and Inspect adds what its port and its service show.
	Probe(ctx context.Context) record.Health
	Inspect(ctx context.Context, health record.Health) record.Observation
	// Obstacle says why a gateway that looks like this cannot be restarted, or nothing.
	Obstacle(s record.Observation) string
	// Signal returns whether that very process was still there to get sig.
	Signal(p record.Process, sig syscall.Signal) bool
	// Connect returns errors.ErrUnsupported for a server that has no agent.
	Connect(ctx context.Context) (Conn, error)

	configs.Layout
	// Validate returns errors.ErrUnsupported when there is no validator.
	Validate(ctx context.Context, set configs.Set) ([]record.Objection, error)
	// Recheck is Validate for a setup that is known to be valid: it makes only the checks that need no validator.
	Recheck(ctx context.Context, set configs.Set) ([]record.Objection, error)
	// Trial boots a config once, apart from the live gateway. The zero set stands for a config with nothing in it.
	Trial(ctx context.Context, set configs.Set) (record.TrialResult, error)
	// Setup describes all that the gateway would start with on a config.
	Setup(set configs.Set) record.Setup
	// StartedWithProgram reports whether the observed gateway is seen to have started with all that the setup's Program covers.
	StartedWithProgram(s record.Observation, set configs.Set) bool
	// KeepBot saves the Telegram bot of a config, which has connected, for telling the owner without the gateway.
	KeepBot(set configs.Set) error
	// BootedOn reports whether no file of the set has been written since the observed gateway started.
	BootedOn(s record.Observation, set configs.Set) bool
	// Clobbered reports whether the gateway has set a config with these bytes aside, and put a backup in its place.
	Clobbered(config []byte) bool
	// InstalledVersion is the release that the next start will run. It is empty when unknown.
	InstalledVersion() string
	// PlanUpdate returns what an update would install and keep, the package first, or why there could be no way back. It changes nothing.
	PlanUpdate(ctx context.Context, to string) (record.Update, error)
	// RunUpdater installs a release. The updater dies with this process, and AwaitUpdater waits until an earlier daemon's has.
	RunUpdater(ctx context.Context, to string) error
	AwaitUpdater(ctx context.Context) error

	// Mask hides secrets in text.
	Mask(text string) string
}

// Conn is a connection to one generation of a gateway that has an agent.
type Conn interface {
	Generation(ctx context.Context) (record.Generation, error)
	ConfigApplied(ctx context.Context, set configs.Set) (bool, error)
	Channels(ctx context.Context) ([]record.ChannelState, error)
	StartChannel(ctx context.Context, name string) error
	DrainsOnStop() bool
	Busy(ctx context.Context) (bool, error)
	CronJobs(ctx context.Context) ([]openclaw.CronJob, error)
	SchedulerOff(ctx context.Context) (bool, error)

	Version() string
	ProcessStarted() time.Time
	Plugins(ctx context.Context) ([]record.PluginState, error)
	LatestTurn(ctx context.Context, after time.Time) (openclaw.TurnCheck, error)
	TestTurn(ctx context.Context, agent, name string, limit time.Duration) openclaw.TurnCheck

	MainSession() string
	CallingSessions(ctx context.Context) ([]string, error)
	Conversation(ctx context.Context, key string) (record.Conversation, error)
	Wake(ctx context.Context, conv record.Conversation, key, text string) error
	Turn(ctx context.Context, sessionKey, key string) (record.Turn, error)
	Close()
}

// connTimeout bounds one exchange with the gateway.
const connTimeout = 20 * time.Second

func observe(ctx context.Context, g Gateway) record.Observation { return g.Inspect(ctx, g.Probe(ctx)) }

// withConn connects to the gateway for one bounded exchange.
func withConn(ctx context.Context, g Gateway, exchange func(context.Context, Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, connTimeout)
	defer cancel()
	conn, err := g.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return exchange(ctx, conn)
}

func ignoreUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
