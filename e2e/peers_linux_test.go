package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// peer is a supervisor, set up to keep the test's server running. One that can
// probe does so every second, waits a second, and acts on the second failure.
type peer struct {
	name         string
	file, config string // under $HOME
	run, status  []string
	probes       bool
}

// In a peer's config and commands, ~ is $HOME, and SERVER, PORT and LISTEN are filled in.
func peers(b *testing.B) []peer {
	pebble := filepath.Join(cmp.Or(os.Getenv(rigEnv), "/opt/clawsup-rig"), "peers", "bin", "pebble")
	for _, program := range []string{pebble, "/usr/bin/supervisord", "/usr/bin/monit"} {
		if isMissing(program) {
			skipUnlessCI(b, "%s is not installed: run e2e/install-peers.sh", program)
		}
	}
	return []peer{
		{"clawsup", ".clawsup/config.toml", `
[gateway]
kind = "generic"
manager = "child"
run = ["SERVER", "127.0.0.1:PORT", "~/server.pid"]
health_url = "http://127.0.0.1:PORT/healthz"
probe_interval = "1s"
probe_timeout = "1s"
failures = 2
[http]
listen = "LISTEN"
[audit]
times = []
`, []string{binary(b), "daemon"}, []string{binary(b), "status"}, true},

		{"Pebble", "layers/001-server.yaml", `
services:
  server:
    override: replace
    command: SERVER 127.0.0.1:PORT ~/server.pid
    startup: enabled
    backoff-delay: 1ms
    on-check-failure: {up: restart}
checks:
  up:
    override: replace
    period: 1s
    timeout: 1s
    threshold: 2
    http: {url: "http://127.0.0.1:PORT/healthz"}
`, []string{pebble, "run"}, []string{pebble, "services"}, true},

		{"supervisord", "supervisord.conf", `
[supervisord]
nodaemon = true
logfile = ~/supervisord.log
pidfile = ~/supervisord.pid
childlogdir = ~
[unix_http_server]
file = ~/supervisor.sock
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl = unix://~/supervisor.sock
[program:server]
command = SERVER 127.0.0.1:PORT ~/server.pid
autorestart = true
`, []string{"/usr/bin/supervisord", "-c", "supervisord.conf"},
			[]string{"/usr/bin/supervisorctl", "-c", "supervisord.conf", "status"}, false},

		{"monit", "monitrc", `
set daemon 1
set pidfile ~/monit.pid
set idfile ~/monit.id
set statefile ~/monit.state
set httpd unixsocket ~/monit.sock allow bench:bench
check process server with pidfile ~/server.pid
  start program = "/bin/sh -c 'SERVER 127.0.0.1:PORT ~/server.pid >/dev/null 2>&1 &'"
  stop program = "/bin/sh -c 'read pid <~/server.pid; kill $pid'"
  if failed host 127.0.0.1 port PORT protocol http request "/healthz" with timeout 1 seconds for 2 cycles then restart
`, []string{"/usr/bin/monit", "-I", "-c", "monitrc"}, []string{"/usr/bin/monit", "-c", "monitrc", "status"}, true},
	}
}

// runningPeer is a peer in an account of its own.
type runningPeer struct {
	peer
	*home
	daemon *process
	url    string
}

// serverState is what the server says of itself. It is zero while there is none.
type serverState struct {
	pid    int
	began  int64 // Unix nanoseconds, taken first thing in main
	probes int
}

func (p peer) launch(b *testing.B, server string) *runningPeer {
	h, port := newHome(b), fmt.Sprint(freePort(b))
	h.env = append(h.env, "PEBBLE="+h.userHome)
	writeFile(b, h.path(p.file), strings.NewReplacer("~", h.userHome, "SERVER", server, "PORT", port, "LISTEN", h.listen).Replace(p.config))
	r := &runningPeer{p, h, h.start(h.path("daemon.out"), p.run[0], p.run[1:]...), "http://127.0.0.1:" + port}
	b.Cleanup(r.stop)
	return r
}

func (r *runningPeer) stop() {
	if !r.daemon.exited() {
		_ = r.daemon.cmd.Process.Signal(syscall.SIGTERM) // it may be ending already
		r.daemon.wait()
	}
	httpGet(r.url + "/exit") // monit leaves its server running
}

func (r *runningPeer) server() (s serverState) {
	_, body := httpGet(r.url + "/state")
	_, _ = fmt.Sscan(body, &s.pid, &s.began, &s.probes)
	return s
}

// awaitStarted waits until the server has run for so long that every peer counts it as started.
func (r *runningPeer) awaitStarted() {
	waitFor(r.t, r.name+" to keep the server running", func() bool {
		s := r.server()
		return s.pid != 0 && time.Since(time.Unix(0, s.began)) > 5*time.Second && (s.probes > 0 || !r.probes)
	})
}

// timeRecovery returns the milliseconds from a fault to the start of the next server.
func (r *runningPeer) timeRecovery(fault func(pid int)) float64 {
	old, at := r.server(), time.Now()
	fault(old.pid)
	next := old
	waitFor(r.t, r.name+" to start a new server", func() bool {
		time.Sleep(50 * time.Millisecond) // the server keeps the time, so looking more often would only disturb it
		next = r.server()
		return next.pid != 0 && next.pid != old.pid
	})
	return time.Unix(0, next.began).Sub(at).Seconds() * 1000
}

// afterProbe returns so long after the next probe.
func (r *runningPeer) afterProbe(delay time.Duration) {
	for seen := r.server().probes; r.probes && r.server().probes == seen; {
		time.Sleep(5 * time.Millisecond)
	}
	time.Sleep(delay)
}
