package demo

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/standin"
)

const (
	// stepTimeout only decides how long a scene that has gone wrong takes to say so.
	stepTimeout = time.Minute
	ownerChat   = "4242"
)

// daemonScript runs the daemon until its own input ends, and then removes the home.
// The input ends however the demo does, even by SIGKILL or a closed pipe.
const daemonScript = `"$0" daemon >"$1/daemon.out" 2>&1 & read -r _; kill $!; wait; rm -rf -- "$1"`

const clawsupConfig = `[gateway]
manager = "child"
run = [%s, "standin", "gateway", "run"]
probe_interval = "200ms"
poll_interval = "200ms"
settle = "500ms"

[audit]
times = []

[http]
listen = "127.0.0.1:%d"
`

const gatewayConfig = `{
  "gateway": {"mode": "local", "port": %d, "auth": {"mode": "token", "token": %q}},
  "commands": {"ownerAllowFrom": ["telegram:` + ownerChat + `"]},
  "channels": {"telegram": {"enabled": true}}
}
`

// sandbox is a temporary home with a daemon, whose child is the stand-in gateway.
type sandbox struct {
	program       string
	show          func(Line)
	home          string
	gateway       standin.Dir
	port          int    // the gateway's
	config        string // the gateway's, as it first booted
	shownMessages int    // how many of the chat's messages have been shown

	script      *exec.Cmd
	scriptInput io.Closer // closing it ends the script
}

// startDaemon writes the configs and starts the daemon.
func (s *sandbox) startDaemon() error {
	ports, err := freePorts(2)
	if err != nil {
		return err
	}
	s.gateway = standin.Dir(filepath.Join(s.home, ".openclaw"))
	s.port = ports[0]
	s.config = fmt.Sprintf(gatewayConfig, s.port, rand.Text())
	program, _ := json.Marshal(s.program) // a JSON string is a TOML string
	err = errors.Join(
		s.write(".openclaw/openclaw.json", s.config),
		s.write(".clawsup/config.toml", fmt.Sprintf(clawsupConfig, program, ports[1])),
		s.gateway.SetFaults(standin.Faults{SlowStart: 400 * time.Millisecond}),
	)
	if err != nil {
		return err
	}
	cmd := s.command(context.Background(), "/bin/sh", "-c", daemonScript, s.program, s.home)
	if s.scriptInput, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.script = cmd
	return nil
}

// close returns once every process has ended and the home is gone.
func (s *sandbox) close() error {
	if s.script != nil {
		_ = s.scriptInput.Close() // the script may have been killed,
		_ = s.script.Wait()       // and then the home is removed here
	}
	return os.RemoveAll(s.home)
}

func freePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("cannot find a free port on loopback: %w", err)
		}
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (s *sandbox) write(name, text string) error {
	path := filepath.Join(s.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// command inherits nothing that could lead to the user's own gateway or clawsup.
// It has its own process group, so that Ctrl-C reaches only the demo, which ends things in order.
func (s *sandbox) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = s.home, []string{"HOME=" + s.home, "PATH=/usr/bin:/bin"}
	if zone, ok := os.LookupEnv("TZ"); ok {
		cmd.Env = append(cmd.Env, "TZ="+zone)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (s *sandbox) print(kind Kind, text string) {
	s.show(Line{kind, strings.ReplaceAll(text, s.home, "~")})
}

// run shows a clawsup command and its output as it comes. It must exit with want.
func (s *sandbox) run(ctx context.Context, want int, args ...string) error {
	s.print(Command, commandLine(args))
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	cmd := s.command(ctx, s.program, args...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		s.print(Output, lines.Text())
	}
	err = ignoreExitCode(cmd.Wait())
	if got := cmd.ProcessState.ExitCode(); got != want {
		return errors.Join(fmt.Errorf("`clawsup %s` should exit %d, not %d", args[0], want, got), ctx.Err(), err)
	}
	return nil
}

func ignoreExitCode(err error) error {
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil
	}
	return err
}

// commandLine spells args as a person would type them, with a long command on several lines.
func commandLine(args []string) string {
	line, long := "clawsup", len(strings.Join(args, " ")) > 64
	for i, arg := range args {
		if strings.Contains(arg, " ") {
			arg = "'" + arg + "'"
		}
		if long && i > 1 && strings.HasPrefix(arg, "--") {
			line += " \\\n     "
		}
		line += " " + arg
	}
	return line
}

// queryJSON decodes what a clawsup command prints under --json, without showing it.
func queryJSON[T any](ctx context.Context, s *sandbox, command string) (answer T, err error) {
	out, err := s.command(ctx, s.program, command, "--json").Output()
	if err := ignoreExitCode(err); err != nil {
		return answer, err
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return answer, fmt.Errorf("cannot read `clawsup %s --json`: %w", command, err)
	}
	return answer, nil
}

// await polls until done. what completes "waiting for".
func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := loop.Delay(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
	}
}

// awaitOnce waits for a message that holds part, and fails if there are several.
func awaitOnce(ctx context.Context, list func() ([]standin.Message, error), part string) error {
	return await(ctx, fmt.Sprintf("%q", part), func() (bool, error) {
		messages, err := list()
		n := len(slices.DeleteFunc(messages, func(m standin.Message) bool { return !strings.Contains(m.Text, part) }))
		if n > 1 {
			err = fmt.Errorf("%q arrived %d times", part, n)
		}
		return n == 1, err
	})
}

// showChat shows what has reached the chat since it was last shown.
func (s *sandbox) showChat() error {
	messages, err := s.gateway.Chat()
	if err != nil {
		return err
	}
	for _, m := range messages[s.shownMessages:] {
		s.print(Chat, m.Text)
	}
	s.shownMessages = len(messages)
	return nil
}

// daemonLog returns the end of the daemon's log, which goes with the home.
func (s *sandbox) daemonLog() string {
	data, _ := os.ReadFile(filepath.Join(s.home, "daemon.out")) // it may never have started
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
