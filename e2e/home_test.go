package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/isolate"
)

// jobsOnly is the config of an account that has no gateway.
const jobsOnly = "[gateway]\nkind = \"none\""

// home is one user's account, with nothing of the developer's in it.
type home struct {
	t          testing.TB
	userHome   string   // $HOME
	dir        string   // clawsup's home, $HOME/.clawsup
	bin        string   // the clawsup program
	listen     string   // the daemon's HTTP address
	env        []string // the whole environment of each command; a later entry wins
	usualPorts bool     // it has the sandbox to itself, so it uses the usual ports and unit names
	// httpKeys are further lines for the [http] table that configure writes.
	httpKeys string
}

// newHome returns an empty account. Inside inSystemd it is the sandbox user's
// own, which the service manager knows.
func newHome(t testing.TB) *home {
	t.Helper()
	if !sandboxed() {
		return newHomeUnder(t, "")
	}
	h := &home{t: t, bin: binary(t), userHome: os.Getenv("HOME"), env: os.Environ(), listen: "127.0.0.1:9789", usualPorts: true}
	return h.withLogs()
}

// newHomeUnder returns an account in a new folder, with ports of its own, so
// that many can share a machine. An empty parent is the temporary folder.
func newHomeUnder(t testing.TB, parent string) *home {
	t.Helper()
	// t.TempDir can be too long for the name of a socket.
	dir, err := os.MkdirTemp(parent, "e2e")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	h := &home{t: t, bin: binary(t), userHome: dir, listen: fmt.Sprintf("127.0.0.1:%d", freePort(t))}
	h.env = []string{"HOME=" + dir, "USER=" + os.Getenv("USER"), "LANG=C.UTF-8", "PATH=" + filepath.Dir(h.bin) + ":" + systemPath}
	return h.withLogs()
}

func (h *home) withLogs() *home {
	h.dir = filepath.Join(h.userHome, ".clawsup")
	showOnFailure(h.t, h.path("daemon.out"))
	showOnFailure(h.t, filepath.Join(h.dir, "logs", "clawsup.log"))
	return h
}

// path returns a path under $HOME.
func (h *home) path(parts ...string) string {
	return filepath.Join(append([]string{h.userHome}, parts...)...)
}

func (h *home) configFile() string { return filepath.Join(h.dir, "config.toml") }

func (h *home) database() string { return filepath.Join(h.dir, "clawsup.db") }

// writeProgram writes an executable under $HOME.
func (h *home) writeProgram(name, text string) {
	h.t.Helper()
	// Written by another process: a descriptor that a parallel test's child inherits would make it "text file busy".
	h.exec("/bin/sh", "-c", `mkdir -p "$(dirname "$1")" && printf %s "$2" >"$1" && chmod +x "$1"`, "sh", h.path(name), text).exits(0)
}

// searchPath returns the account's PATH.
func (h *home) searchPath() (value string) {
	for _, pair := range h.env {
		if rest, ok := strings.CutPrefix(pair, "PATH="); ok {
			value = rest
		}
	}
	return value
}

// configure writes config.toml from the given pieces, and adds the [http] table.
// Unless they have an [audit] table, no audit is scheduled, since its summary would come by the time of day.
func (h *home) configure(toml ...string) {
	h.t.Helper()
	if !strings.Contains(strings.Join(toml, "\n"), "[audit]") {
		toml = append(toml[:len(toml):len(toml)], "[audit]\ntimes = []")
	}
	writeFile(h.t, h.configFile(), fmt.Sprintf("%s\n[http]\nlisten = %q\n%s", strings.Join(toml, "\n"), h.listen, h.httpKeys))
}

// command prepares any program to run in this account.
func (h *home) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = h.env, h.userHome, 5*time.Second
	if !sandboxed() {
		cmd.Env = h.isolatedEnv()
	}
	return cmd
}

// isolatedEnv is h.env with no way to the developer's account, whatever the test has set or left out.
// Without HOME, clawsup would look the real one up.
func (h *home) isolatedEnv() []string {
	return slices.Concat([]string{"HOME=" + h.userHome}, h.env, []string{"PATH=" + isolate.Path(h.searchPath())})
}

// run runs clawsup to its end.
func (h *home) run(args ...string) result {
	h.t.Helper()
	return h.exec(h.bin, args...)
}

// exec runs any program to its end.
func (h *home) exec(program string, args ...string) result {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), bootTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := h.command(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	r := result{h.t, filepath.Base(program) + " " + strings.Join(args, " "), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		h.t.Fatalf("%v: %v", errors.Join(err, ctx.Err()), r)
	}
	return r
}

// result is what a command printed, and how it ended.
type result struct {
	t              testing.TB
	command        string
	stdout, stderr string
	code           int
}

func (r result) String() string {
	return fmt.Sprintf("`%s` exited %d\nstdout: %s\nstderr: %s", r.command, r.code, r.stdout, r.stderr)
}

// exits ends the test unless the command exited with code.
func (r result) exits(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("want exit %d: %v", code, r)
	}
	return r
}

// says fails the test unless the command printed each text, on either stream.
func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Errorf("want %q in the output: %v", text, r)
		}
	}
	return r
}

// decode reads the command's stdout as one JSON document.
func decode[T any](r result) T {
	r.t.Helper()
	var v T
	if err := json.Unmarshal([]byte(r.stdout), &v); err != nil {
		r.t.Fatalf("%v: %v", err, r)
	}
	return v
}

// process is a program running in the background. It is ended with the test.
type process struct {
	t    testing.TB
	cmd  *exec.Cmd
	done chan struct{}
}

// start runs any program in the background, adding its output to the file at log.
func (h *home) start(log, program string, args ...string) *process {
	h.t.Helper()
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(h.t, err)
	defer out.Close()
	cmd := h.command(h.t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = out, out
	// SIGTERM first, so that it can end its own children.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	must(h.t, cmd.Start())
	p := &process{h.t, cmd, make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // wait reports the exit code
	}()
	h.t.Cleanup(func() { <-p.done })
	return p
}

// startDaemon starts `clawsup daemon` and waits until it answers. Call configure first.
func (h *home) startDaemon() *process {
	h.t.Helper()
	p := h.start(h.path("daemon.out"), h.bin, "daemon")
	waitFor(h.t, "the daemon to answer", func() bool {
		if p.exited() {
			h.t.Fatalf("the daemon exited %d", p.wait())
		}
		status, _ := httpGet("http://" + h.listen + "/healthz")
		return status != 0
	})
	return p
}

// get returns a page of the daemon's HTTP port, which must answer 200.
func (h *home) get(path string) string {
	h.t.Helper()
	status, body := httpGet("http://" + h.listen + path)
	if status != http.StatusOK {
		h.t.Fatalf("GET %s: status %d: %s", path, status, body)
	}
	return body
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait returns the exit code, which is -1 after a death by signal.
func (p *process) wait() int {
	p.t.Helper()
	waitFor(p.t, p.cmd.String()+" to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

// stop sends SIGTERM and returns the exit code.
func (p *process) stop() int {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	return p.wait()
}

// kill sends SIGKILL and waits until the process is gone.
func (p *process) kill() {
	p.t.Helper()
	must(p.t, p.cmd.Process.Kill())
	p.wait()
}

// httpGet returns status 0, and the reason, when there is no answer.
func httpGet(url string) (status int, body string) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(data)
}
