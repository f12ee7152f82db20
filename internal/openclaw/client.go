package openclaw

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/secret"
)

const (
	callTimeout  = time.Minute
	writeTimeout = 10 * time.Second
	eventBacklog = 64
)

// ErrUnknownFormat means that an answer is not laid out as any known release lays it out.
var ErrUnknownFormat = errors.New("the gateway's answer has an unknown shape")

// errUnanswered means that a request went out, so the gateway may have acted on it.
var errUnanswered = fmt.Errorf("%w: it did not answer", ErrUnavailable)

// Client is one connection, and so belongs to one generation of the gateway.
// It does not reconnect. It is safe for concurrent use.
type Client struct {
	conn    *websocket.Conn
	hello   hello
	started time.Time // when the gateway's process started
	local   *localSetup
	secrets []secret.Value
	events  chan Event
	done    chan struct{}

	lastID  atomic.Int64
	waiting sync.Map // the chan frame of each request that is unanswered, by its id
}

// Event is a notification that the gateway pushes.
type Event string

// The events that are passed on.
const (
	EventCron       Event = "cron"       // a cron job changed, started or finished
	EventRestarting Event = "restarting" // it has drained, and means to come back
	EventStopping   Event = "stopping"   // it has drained, and was told to stop
)

// frame is a response or an event.
type frame struct {
	Type, ID, Event string
	OK              bool
	Payload         json.RawMessage
	Error           callError
}

// callError is the gateway's own refusal of a request.
type callError struct {
	Code, Message string
	Retryable     bool
	Details       struct{ Code string }
}

func (e *callError) Error() string { return e.Unwrap().Error() + ": " + e.Message }

func (e *callError) Unwrap() error {
	switch e.Code {
	case "INVALID_REQUEST":
		return ErrRefused
	case "FORBIDDEN", "NOT_PAIRED":
		return ErrAuth
	}
	return ErrUnavailable
}

// Close ends the connection, without waiting for a gateway that may be frozen.
func (c *Client) Close() {
	_ = c.conn.CloseNow() // it fails only when already closed
	<-c.done
}

// Done is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Events delivers pushed events to one reader. Those that it is too slow for
// are dropped, so treat each as a prompt to query the gateway, not as a complete log.
func (c *Client) Events() <-chan Event { return c.events }

func (c *Client) read() {
	defer close(c.done)
	for {
		_, data, err := c.conn.Read(context.Background())
		if err != nil {
			return
		}
		var f frame
		_ = json.Unmarshal(data, &f) // a field of another type is left zero, and the rest still counts
		switch {
		case f.Type == "res":
			if answers, ok := c.waiting.Load(f.ID); ok {
				loop.Offer(answers.(chan frame), f)
			}
		case f.Type == "event" && f.Event == "cron":
			loop.Offer(c.events, EventCron)
		case f.Type == "event" && f.Event == "shutdown":
			loop.Offer(c.events, shutdownEvent(f.Payload))
		}
	}
}

func shutdownEvent(payload []byte) Event {
	var shutdown struct{ RestartExpectedMs *float64 }
	if json.Unmarshal(payload, &shutdown) == nil && shutdown.RestartExpectedMs != nil {
		return EventRestarting
	}
	return EventStopping
}

// offers reports whether the gateway has a method.
func (c *Client) offers(method string) bool { return slices.Contains(c.hello.Features.Methods, method) }

// Mask removes secrets from text that the gateway wrote.
func (c *Client) Mask(text string) string { return secret.Mask(text, c.secrets...) }

// millis reads a length of time as the gateway writes it.
func millis(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// timestamp reads a moment as the gateway writes it. It is zero for a number
// that cannot be milliseconds since 1970, as when the unit has changed.
func timestamp(ms float64) time.Time {
	const earliest, latest = 1e11, 1e14 // the years 1973 and 5138
	if ms < earliest || ms > latest {
		return time.Time{}
	}
	return time.UnixMilli(int64(ms))
}

// params are the named arguments of a request.
type params map[string]any

// with adds an argument, unless it is empty.
func (p params) with(name, value string) params {
	if value != "" {
		p[name] = value
	}
	return p
}

// call makes a request and decodes its first answer into result, unless that is nil.
func (c *Client) call(ctx context.Context, method string, args params, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.exchange(ctx, method, args, result)
}

// query is call for a request that changes nothing. The gateway says UNAVAILABLE for a fault
// of its own too, and query makes that ErrDamaged or ErrRefused so that it is not waited out.
func (c *Client) query(ctx context.Context, method string, args params, result any) error {
	err := c.call(ctx, method, args, result)
	switch failure, answered := errors.AsType[*callError](err); {
	case answered && damage().MatchString(failure.Message):
		return fmt.Errorf("cannot call %s: %w: %s", method, ErrDamaged, failure.Message)
	case answered && errors.Is(err, ErrUnavailable) && !isGatewayDown(err):
		return fmt.Errorf("cannot call %s: %w: %s", method, ErrRefused, failure.Message)
	}
	return err
}

// queryIfOffered is query for a method with no arguments that a release may lack. result then stays as it is.
func (c *Client) queryIfOffered(ctx context.Context, method string, result any) error {
	if !c.offers(method) {
		return nil
	}
	return c.query(ctx, method, params{}, result)
}

// isGatewayDown reports whether err means that the gateway is not serving, as opposed to failing this one request.
func isGatewayDown(err error) bool {
	failure, answered := errors.AsType[*callError](err)
	return errors.Is(err, ErrUnavailable) && (!answered || failure.Retryable || notServing().MatchString(failure.Message))
}

// exchange sends a request, and awaits one answer for each of results until ctx ends.
func (c *Client) exchange(ctx context.Context, method string, args params, results ...any) error {
	id, answers := strconv.FormatInt(c.lastID.Add(1), 10), make(chan frame, len(results))
	c.waiting.Store(id, answers)
	defer c.waiting.Delete(id)
	if err := c.write(ctx, params{"type": "req", "id": id, "method": method, "params": args}); err != nil {
		return fmt.Errorf("cannot call %s: %w: %w", method, ErrUnavailable, err)
	}
	for _, result := range results {
		if err := c.await(ctx, method, answers, result); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) write(ctx context.Context, request params) error {
	data, err := json.Marshal(request)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if loop.Ready(c.done) {
		return errors.New("the connection has closed")
	}
	// A cancelled write closes the connection, which other callers share.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	return c.conn.Write(ctx, websocket.MessageText, data)
}

func (c *Client) await(ctx context.Context, method string, answers <-chan frame, result any) error {
	var f frame
	select {
	case f = <-answers:
	case <-ctx.Done():
		return fmt.Errorf("cannot call %s: %w: %w", method, errUnanswered, ctx.Err())
	case <-c.done:
		if len(answers) == 0 {
			return fmt.Errorf("cannot call %s: %w before the connection closed", method, errUnanswered)
		}
		f = <-answers
	}
	if !f.OK {
		f.Error.Message = c.Mask(f.Error.Message)
		return fmt.Errorf("cannot call %s: %w", method, &f.Error)
	}
	if result == nil {
		return nil
	}
	if err := json.Unmarshal(f.Payload, result); err != nil {
		return fmt.Errorf("cannot read the answer to %s: %w: %w", method, ErrUnknownFormat, err)
	}
	return nil
}
