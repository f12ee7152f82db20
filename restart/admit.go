package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// admit validates a request and writes its checkpoint, or refuses it.
func (j *job) admit(ctx context.Context) error {
	was := j.State
	err := cmp.Or(j.withinBudget(ctx), j.find(ctx))
	if j.gateway != nil {
		j.maskRequest(j.gateway.Mask)
	}
	if err != nil {
		return j.refuse(ctx, err)
	}
	// The validator takes seconds, so the gateway is asked meanwhile. That changes nothing.
	var asking sync.WaitGroup
	var found checkpoint
	var unfound error
	asking.Go(func() { found, unfound = j.findCheckpoint(ctx) })
	invalid := j.validate(ctx)
	asking.Wait()
	if invalid != nil {
		return j.refuse(ctx, invalid)
	}
	j.Steps = append(j.Steps, record.Step{Name: record.StepCheckpoint, StartedAt: time.Now()})
	if unfound != nil {
		return j.refuse(ctx, unfound)
	}
	j.Session, j.Chat, j.Old = found.conversation.Key, found.conversation.Chat, found.old
	j.end(false, found.String())
	if was == record.RestartAwaitingApproval {
		return j.saveWaiting(ctx, was, j.routes().Owner(approvalNote(j.Restart, j.timeLeft(j.Restart)))...)
	}
	return j.saveWaiting(ctx, was)
}

// withinBudget returns a refusal once too many restarts have been made. A request
// that may yet share the restart under way is not charged for that one.
func (j *job) withinBudget(ctx context.Context) error {
	limit, now := j.config().Restart, time.Now()
	times, err := j.o.Store.RestartTimes(ctx, false, now.Add(-limit.BudgetWindow.Duration), now)
	if err != nil || len(times) < limit.Budget {
		return err
	}
	if last, err := j.o.Store.LastStarted(ctx); err == nil && !j.Admitted() && beforeStop(j.Restart, last) {
		return nil
	}
	again := times[len(times)-limit.Budget].Add(limit.BudgetWindow.Duration)
	return fmt.Errorf("the budget of %d restarts in %s is used up; try again in %s, at %s",
		limit.Budget, prose.Duration(limit.BudgetWindow.Duration), prose.Duration(again.Sub(now)), prose.When(again.Add(time.Second), now))
}

// checkpoint is what the old gateway can tell about a request.
type checkpoint struct {
	old          record.Generation
	conversation record.Conversation
}

func (c checkpoint) String() string {
	parts := []string{"task saved"}
	if c.conversation.Key != "" {
		parts = append(parts, "conversation "+c.conversation.Key)
	}
	if c.old.Process.PID != 0 {
		parts = append(parts, fmt.Sprint("old pid ", c.old.Process.PID))
	}
	return strings.Join(parts, ", ")
}

// findCheckpoint only reads j. A gateway that cannot be asked is no reason to
// refuse, since that is when a restart is wanted: the conversation is then looked up afterwards.
func (j *job) findCheckpoint(ctx context.Context) (checkpoint, error) {
	g := j.gateway
	s := observe(ctx, g)
	c := checkpoint{record.Generation{Process: s.Listener, Version: s.Health.Version}, record.Conversation{Key: j.Session}}
	if obstacle := g.Obstacle(s); obstacle != "" {
		return c, errors.New(obstacle)
	}
	ask := func(ctx context.Context, conn Conn) error {
		if old, err := conn.Generation(ctx); err == nil {
			c.old.Boot, c.old.StartedAt, c.old.Version = old.Boot, old.StartedAt, old.Version
		}
		conversation, err := j.conversation(ctx, conn)
		if err == nil {
			c.conversation = conversation
		}
		return err
	}
	j.mu.Lock()
	old := j.old
	j.mu.Unlock()
	var err error
	switch {
	case s.Health.Answer.Serving():
		err = converse(ctx, g, ask)
		j.NoteRunning(ctx, g, s, false)
	case old != nil:
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		err = ask(ctx, old)
	}
	if _, refused := errors.AsType[record.Refusal](err); refused || errors.Is(err, openclaw.ErrAuth) || errors.Is(err, openclaw.ErrUnknownConversation) {
		return c, err
	}
	return c, nil
}

// conversation is the one that was named, else the one whose command is calling, else the main one.
func (j *job) conversation(ctx context.Context, conn Conn) (record.Conversation, error) {
	key := j.Session
	if key == "" && j.FromAgent {
		calling, err := conn.Calling(ctx)
		switch {
		case err != nil:
			return record.Conversation{}, err
		case len(calling) > 1:
			return record.Conversation{}, record.Refusal("several conversations could be calling; name yours with --session: " + strings.Join(calling, ", "))
		case len(calling) == 1:
			key = calling[0]
		}
	}
	return conn.Conversation(ctx, cmp.Or(key, conn.MainSession()))
}

// refuse ends a restart that has not touched the gateway.
func (j *job) refuse(ctx context.Context, why error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	reason, was := why.Error(), j.State
	if j.gateway != nil {
		reason = j.gateway.Mask(reason)
	}
	owed := j.callOff(j.config(), record.RestartRefused, reason)
	if j.Admitted() && j.FromAgent { // it was told that the restart would come
		j.oweWake()
	}
	defer j.history.Unstage(j.ID)
	return j.saveWaiting(ctx, was, owed...)
}

func (j *job) expire(ctx context.Context) error {
	was, reason := j.State, "it could not begin within "
	if was == record.RestartAwaitingApproval {
		reason = "nobody approved it within "
	}
	owed := j.callOff(j.config(), record.RestartExpired, reason+prose.Duration(j.config().Restart.ExpiresAfter.Duration))
	owed = append(owed, j.routes().Owner(closingNote(j.Restart, j.State))...) // a copy for the same destination is ignored
	defer j.history.Unstage(j.ID)
	return j.saveWaiting(ctx, was, owed...)
}

// callOff ends a waiting restart, and returns the messages that this owes. Until
// it is admitted its caller is still listening, so nobody else need be told.
func (j *job) callOff(cfg *config.Config, state record.RestartState, reason string) []record.Message {
	j.end(true, reason)
	j.Reason = reason
	j.finish(state)
	if !j.Admitted() {
		return nil
	}
	j.Delivery = record.DeliveryPending
	return notify.NewRoutes(cfg).Conversation(closingNote(j.Restart, state), j.Chat)
}
