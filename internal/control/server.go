// Package control is the daemon's socket: JSON calls over HTTP, for the owner of the home only.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
)

// maxRequest leaves room for a gateway config inside a request.
const maxRequest = 16 << 20

// Route names a call, and fixes the types of its request and its answer.
type Route[In, Out any] string

// Caller is the process at the other end of the socket, as the kernel names it.
type Caller struct {
	// PID is 0 for a process outside our pid namespace.
	PID int
	uid int
	err error
}

// Server answers calls.
type Server struct {
	mux      *http.ServeMux
	listener *net.UnixListener
	path     string
}

// Listen opens the socket at path, replacing a dead daemon's. The caller must hold the home's lock.
func Listen(path string) (*Server, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot replace the control socket: %w", err)
	}
	listener, err := viaShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket %s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make the control socket private: %w", err), listener.Close())
	}
	return &Server{mux: http.NewServeMux(), listener: listener, path: path}, nil
}

// viaShortPath lets use reach a socket whose path is longer than the kernel takes.
func viaShortPath[T any](path string, use func(string) (T, error)) (T, error) {
	const longest = 103 // on macOS; Linux takes four more
	if len(path) <= longest {
		return use(path)
	}
	dir, err := os.MkdirTemp("/tmp", "clawsup")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Symlink(filepath.Dir(path), filepath.Join(dir, "home"))
	}
	if err != nil {
		var none T
		return none, err
	}
	return use(filepath.Join(dir, "home", filepath.Base(path)))
}

type callerKey struct{}

// Handle answers route with answer. A record.Refusal reaches the caller as one.
func Handle[In, Out any](s *Server, route Route[In, Out], answer func(context.Context, Caller, In) (Out, error)) {
	s.mux.HandleFunc("POST /"+string(route), func(w http.ResponseWriter, r *http.Request) {
		caller := r.Context().Value(callerKey{}).(Caller)
		if caller.err != nil || caller.uid != os.Getuid() && caller.uid != 0 {
			http.Error(w, "only the owner of this home may use its socket", http.StatusForbidden)
			return
		}
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&in); err != nil {
			http.Error(w, "cannot read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		out, err := answer(r.Context(), caller, in)
		if _, refused := errors.AsType[record.Refusal](err); refused {
			http.Error(w, err.Error(), http.StatusConflict)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = json.NewEncoder(w).Encode(out) // the caller may have gone
		}
	})
}

// Serve answers calls until ctx ends, and then removes the socket.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.mux,
		ReadHeaderTimeout: 10 * time.Second,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			var caller Caller
			caller.PID, caller.uid, caller.err = ancestry.Peer(conn.(*net.UnixConn))
			return context.WithValue(ctx, callerKey{}, caller)
		},
	}
	defer os.Remove(s.path)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("cannot serve the control socket: %w", err)
	}
	return nil
}
