package watch

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// The simulated agent always works, and has no plugins or cron jobs. Its config is validated every time.

func (simGateway) Setup(configs.Set) record.Setup                          { return record.Setup{} }
func (simGateway) StartedWithProgram(record.Observation, configs.Set) bool { return false }
func (simGateway) KeepBot(configs.Set) error                               { return nil }

func (g simGateway) Recheck(ctx context.Context, set configs.Set) ([]record.Objection, error) {
	return g.Validate(ctx, set)
}

func (c simConn) Version() string                                     { return c.g.InstalledVersion() }
func (simConn) ProcessStarted() time.Time                             { return time.Time{} }
func (simConn) Plugins(context.Context) ([]record.PluginState, error) { return nil, nil }
func (simConn) CronJobs(context.Context) ([]openclaw.CronJob, error)  { return nil, nil }
func (simConn) SchedulerOff(context.Context) (bool, error)            { return false, nil }

func (simConn) LatestTurn(context.Context, time.Time) (openclaw.TurnCheck, error) {
	return openclaw.TurnCheck{}, nil
}

func (simConn) TestTurn(context.Context, string, string, time.Duration) openclaw.TurnCheck {
	return openclaw.TurnCheck{Succeeded: true}
}
