package probes

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// Health asks a server how it is. It never retries, since that would hide the failure being measured.
type Health struct {
	URL     string
	Timeout time.Duration
	TLS     *tls.Config // nil trusts the system's authorities
	// Proxy is nil for a direct connection.
	Proxy func(*http.Request) (*url.URL, error)
	// Read judges an answer. Without it, any 2xx or 3xx is ready.
	Read func(status int, body []byte) record.Health
}

// Probe asks once. It opens a new connection, because a server can serve old ones and accept none.
func (h Health) Probe(ctx context.Context) record.Health {
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	status, body, err := h.get(ctx)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return record.Health{Answer: record.AnswerClosed, Detail: "the port is closed"}
	case err != nil && ctx.Err() != nil:
		return record.Health{Answer: record.AnswerSilent, Detail: fmt.Sprintf("no answer within %v", h.Timeout)}
	case err != nil:
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err // without the addresses, which differ each time
		}
		return record.Health{Answer: record.AnswerSilent, Detail: "no answer: " + err.Error()}
	case h.Read != nil:
		return h.Read(status, body)
	case status < http.StatusBadRequest:
		var named struct{ Version string }
		_ = json.Unmarshal(body, &named) // few servers say
		return record.Health{Answer: record.AnswerReady, Version: named.Version, Detail: fmt.Sprint("HTTP ", status)}
	}
	return record.Health{Answer: record.AnswerUnready, Detail: fmt.Sprint("HTTP ", status)}
}

func (h Health) get(ctx context.Context) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.URL, nil)
	if err != nil {
		return 0, nil, errors.Unwrap(err) // without the URL, which may hold a secret
	}
	client := http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: h.TLS, Proxy: h.Proxy},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return response.StatusCode, body, err
}

// LocalPort returns the URL's port if it is on this machine's loopback, and otherwise 0.
func (h Health) LocalPort() int {
	u, err := url.Parse(h.URL)
	if err != nil {
		return 0
	}
	if ip := net.ParseIP(u.Hostname()); u.Hostname() != "localhost" && !ip.IsLoopback() && !ip.IsUnspecified() {
		return 0
	}
	port, _ := net.LookupPort("tcp", cmp.Or(u.Port(), u.Scheme)) // 0 if it is none
	return port
}
