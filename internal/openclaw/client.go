package openclaw

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/clawsup/clawsup/internal/secret"
)

const (
	callTimeout  = time.Minute
	writeTimeout = 10 * time.Second
	eventBacklog = 64
)

// ErrShape means that an answer is not laid out as any known release lays it out.
var ErrShape = errors.New("the gateway's answer has an unknown shape")

// errUnanswered means that a request went out, so the gateway may have acted on it.
var errUnanswered = fmt.Errorf("%w: it did not answer", ErrUnavailable)

// Client is one connection, and so belongs to one generation of the gateway.
// It does not reconnect. It is safe for concurrent use.
type Client struct {
	conn    *websocket.Conn
	hello   hello
	started time.Time // when the gateway's process did
	local   *local
	secrets []secret.Value
	events  chan Event
	done    chan struct{}

	mu      sync.Mutex // guards lastID and waiting
	lastID  int
	waiting map[string]chan frame
}

// Event is news that the gateway pushes.
type Event string

// The events that are passed on.
const (
	EventCron       Event = "cron"       // a cron job changed, started or finished
	EventRestarting Event = "restarting" // it has drained, and means to come back
	EventStopping   Event = "stopping"   // it has drained, and was told to stop
)

type request struct {
	Type   string `json:"type"`
	ID     string `json:"id"`
	Method string `json:"method"`
	Params any    `json:"params"`
}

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

func newClient(conn *websocket.Conn, i Install) *Client {
	c := &Client{conn: conn, local: i.local, secrets: i.Secrets(), events: make(chan Event, eventBacklog), done: make(chan struct{}), waiting: map[string]chan frame{}}
	go c.read()
	return c
}

// Close ends the connection, without waiting for a gateway that may be frozen.
func (c *Client) Close() {
	_ = c.conn.CloseNow() // it fails only when already closed
	<-c.done
}

// Done is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Events delivers pushed events to one reader. Those that it is too slow for
// are dropped, so take each as a reason to look, not as a record.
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
		switch f.Type {
		case "res":
			c.mu.Lock()
			select {
			case c.waiting[f.ID] <- f:
			default:
			}
			c.mu.Unlock()
		case "event":
			c.announce(f)
		}
	}
}

func (c *Client) announce(f frame) {
	event := EventCron
	if f.Event == "shutdown" {
		var shutdown struct{ RestartExpectedMs *float64 }
		if event = EventStopping; json.Unmarshal(f.Payload, &shutdown) == nil && shutdown.RestartExpectedMs != nil {
			event = EventRestarting
		}
	} else if f.Event != "cron" {
		return
	}
	select {
	case c.events <- event:
	default:
	}
}

// offers reports whether the gateway has a method.
func (c *Client) offers(method string) bool { return slices.Contains(c.hello.Features.Methods, method) }

// Mask removes secrets from the gateway's own words.
func (c *Client) Mask(text string) string { return secret.Mask(text, c.secrets...) }

// millis reads a length of time as the gateway writes it.
func millis(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// instant reads a moment as the gateway writes it. It is zero for a number
// that cannot be milliseconds since 1970, as when the unit has changed.
func instant(ms float64) time.Time {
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
func (c *Client) call(ctx context.Context, method string, args, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answers, forget, err := c.start(ctx, method, args)
	if err != nil {
		return err
	}
	defer forget()
	return c.await(ctx, method, answers, result)
}

// ask is call for a question that changes nothing. The gateway says UNAVAILABLE for a fault
// of its own too, such as a damaged store, and ask makes that ErrRefused so that it is not waited out.
func (c *Client) ask(ctx context.Context, method string, args, result any) error {
	err := c.call(ctx, method, args, result)
	if failure, answered := errors.AsType[*callError](err); answered && errors.Is(err, ErrUnavailable) && !lost(err) {
		return fmt.Errorf("cannot call %s: %w: %s", method, ErrRefused, failure.Message)
	}
	return err
}

// lost reports whether err means that the gateway has gone away, and not that it has no answer.
func lost(err error) bool {
	failure, answered := errors.AsType[*callError](err)
	return errors.Is(err, ErrUnavailable) && (!answered || failure.Retryable || notServing.MatchString(failure.Message))
}

// start sends a request. Its answers arrive on the channel until forget is called.
func (c *Client) start(ctx context.Context, method string, args any) (_ <-chan frame, forget func(), _ error) {
	answers := make(chan frame, 2) // a turn is answered when it is accepted, and again when it ends
	c.mu.Lock()
	c.lastID++
	id := strconv.Itoa(c.lastID)
	c.waiting[id] = answers
	c.mu.Unlock()
	forget = func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}
	if err := c.write(ctx, request{Type: "req", ID: id, Method: method, Params: args}); err != nil {
		forget()
		return nil, nil, fmt.Errorf("cannot call %s: %w: %w", method, ErrUnavailable, err)
	}
	return answers, forget, nil
}

func (c *Client) write(ctx context.Context, r request) error {
	data, err := json.Marshal(r)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	select {
	case <-c.done:
		return errors.New("the connection has closed")
	default:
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
		return fmt.Errorf("cannot read the answer to %s: %w: %w", method, ErrShape, err)
	}
	return nil
}
