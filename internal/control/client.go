package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

var (
	// ErrRunning means that a second daemon cannot start, since one has the home.
	ErrRunning = errors.New("a clawsup daemon is already running")
	// ErrNoDaemon means that no daemon has the socket, so the call was not made.
	ErrNoDaemon = errors.New("the clawsup daemon is not running")
	// ErrNoAnswer means that the daemon died or froze during the call, whose outcome is unknown.
	ErrNoAnswer = errors.New("the clawsup daemon did not answer")
)

// callTimeout bounds a call whose context has no deadline.
const callTimeout = 30 * time.Second

// Call makes one call to the daemon that has the socket.
func Call[In, Out any](ctx context.Context, socket string, route Route[In, Out], in In) (out Out, err error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://clawsup/"+string(route), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	conn, err := viaShortPath(socket, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOTDIR) {
		return out, ErrNoDaemon
	} else if err != nil {
		return out, fmt.Errorf("cannot reach the clawsup daemon: %w", err)
	}
	defer conn.Close()
	dialed := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	transport := &http.Transport{DisableKeepAlives: true, DialContext: dialed}
	response, err := transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil:
		return out, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	case response.StatusCode == http.StatusOK:
		return out, json.Unmarshal(body, &out)
	case response.StatusCode == http.StatusConflict:
		return out, record.Refusal(strings.TrimSpace(string(body)))
	case response.StatusCode == http.StatusNotFound:
		return out, errors.New("the daemon is an older release that cannot do this; run `clawsup install` to upgrade it")
	}
	return out, errors.New(strings.TrimSpace(string(body)))
}
