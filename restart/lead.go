package restart

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// freshFor is how long a validation stands. The service and its environment can change too.
	freshFor = 10 * time.Second
	// announcePatience is the most that a slow chat can hold up a restart.
	announcePatience = 2 * time.Second
)

// lead takes a pending restart from the queue to its end. The caller has seized the gateway.
func (j *job) lead(ctx context.Context) error {
	if err := j.clear(ctx); err != nil {
		defer j.release(nil)
		return j.refuse(ctx, err)
	}
	j.begin(record.StepAnnounce)
	j.State = record.RestartRestarting
	if err := j.saveWaiting(ctx, record.RestartPending, j.routes().Conversation(announceNote(j.Restart), j.Chat)...); err != nil {
		j.release(nil)
		return err
	}
	j.carry(ctx)
	return nil
}

// clear returns why the restart may no longer go ahead, and stages the config that it is to run.
func (j *job) clear(ctx context.Context) error {
	stale := time.Since(j.Step().EndedAt).Abs() > freshFor
	if err := cmp.Or(j.withinBudget(ctx), j.find(ctx)); err != nil {
		return err
	}
	if stale {
		if obstacle := j.gateway.Obstacle(observe(ctx, j.gateway)); obstacle != "" {
			return errors.New(obstacle)
		}
	}
	if stale || !j.ApplyConfig && ConfigHash(j.gateway) != j.ConfigHash {
		if err := j.validate(ctx); err != nil {
			return err
		}
	}
	if file, err := configs.Read(j.gateway.ConfigFile()); err == nil && !j.ApplyConfig {
		return j.history.Stage(j.ID, file.Data)
	}
	return nil
}

// announce waits a moment for the line to reach the chat, which it cannot once the gateway stops.
func (j *job) announce(ctx context.Context) error {
	detail := "told the chat"
	switch delivery := j.awaitChat(ctx, announceNote(j.Restart).ID, announcePatience); delivery {
	case record.DeliveryNone:
		detail = "no chat to tell"
	case record.DeliveryPending, record.DeliveryFailed:
		detail = "the chat has not taken it; going on"
	}
	if err := j.awaitIdle(ctx); err != nil {
		return err
	}
	// The file may have been edited meanwhile, and nothing is stopped for a config that has not validated.
	j.end(false, detail)
	if !j.ApplyConfig && ConfigHash(j.gateway) != j.ConfigHash {
		return j.validate(ctx)
	}
	return nil
}

// awaitIdle lets running turns finish, where the gateway or its manager would not.
func (j *job) awaitIdle(ctx context.Context) error {
	if !j.gateway.Probe(ctx).Answer.Serving() {
		return ctx.Err()
	}
	conn, err := j.gateway.Connect(ctx)
	if err != nil {
		return ctx.Err()
	}
	j.mu.Lock()
	j.old = conn
	j.mu.Unlock()
	limit := j.config().Gateway.StopTimeout.Duration
	service, _ := j.gateway.State(ctx) // unknown reads as no limit
	if conn.Drains() && (service.StopTimeout == 0 || service.StopTimeout >= limit) {
		return ctx.Err()
	}
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if busy, err := conn.Busy(waiting); err != nil || !busy || sleep(waiting, 250*time.Millisecond) != nil {
			return ctx.Err()
		}
	}
}

func (j *job) hangUp() {
	j.mu.Lock()
	old := j.old
	j.old = nil
	j.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

// awaitChat waits until the chat's copy of a note has had its first attempt, and returns what became of it.
func (j *job) awaitChat(ctx context.Context, noteID string, patience time.Duration) record.Delivery {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		changed := j.o.Store.Changed()
		copies, err := j.o.Store.Copies(ctx, noteID)
		if err != nil {
			return record.DeliveryPending
		}
		m, found := chatCopy(copies, j.Chat)
		if !found {
			return record.DeliveryNone
		}
		if m.Delivery != record.DeliveryPending || m.Attempt.Failures > 0 {
			return m.Delivery
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return m.Delivery
		}
	}
}

func chatCopy(copies []record.Message, chat record.Chat) (record.Message, bool) {
	for _, m := range copies {
		if chat.To != "" && m.Chat.Place() == chat.Place() {
			return m, true
		}
	}
	return record.Message{}, false
}

// beforeStop reports whether r was asked for before leader began to stop the gateway.
func beforeStop(r, leader record.Restart) bool {
	stop := leader.Starts[0].At
	return !askedAt(r).After(stop) && !stop.After(time.Now()) // a stop in the future means that the clock was set back
}

// shares reports whether leader has done all that r asks for.
func shares(r, leader record.Restart) bool {
	sameConfig := r.ConfigHash == leader.ConfigHash || !r.ApplyConfig && !leader.ApplyConfig
	sameVersion := r.ExpectVersion == leader.ExpectVersion ||
		leader.Outcome == record.RestartCompleted && isVersion(leader.Evidence.Generation.Version, r.ExpectVersion)
	return leader.Outcome != "" && beforeStop(r, leader) && sameConfig && sameVersion
}

// share gives the restart its leader's outcome, and its own message and wake.
func (j *job) share(ctx context.Context, leader record.Restart) error {
	j.SharedWith, j.Outcome, j.Reason = leader.ID, leader.Outcome, leader.Reason
	j.Starts, j.Evidence, j.Rollback = leader.Starts, leader.Evidence, leader.Rollback
	j.begin(record.StepRestart)
	j.end(false, "shared with "+leader.ID)
	defer j.history.Unstage(j.ID)
	return j.saveWaiting(ctx, record.RestartPending, j.beginResume(ctx)...)
}
