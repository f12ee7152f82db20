package ancestry

import (
	"bufio"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// start runs argv in a process group that ends with the test.
func start(t testing.TB, argv ...string) (record.Process, *bufio.Reader) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	return must(Identify(cmd.Process.Pid)), bufio.NewReader(out)
}

func readPID(r *bufio.Reader) int {
	return must(strconv.Atoi(strings.TrimSpace(must(r.ReadString('\n')))))
}

func TestSignalReachesOnlyTheSameProcess(t *testing.T) {
	p, _ := start(t, "sleep", "600")
	recycled, rebooted := p, p
	recycled.StartTicks--
	rebooted.BootID = "an earlier boot"
	for _, other := range []record.Process{recycled, rebooted, {}} {
		if must(Alive(other)) {
			t.Errorf("%v is alive", other)
		}
		if err := Signal(other, syscall.SIGKILL); !errors.Is(err, ErrGone) {
			t.Errorf("Signal(%v) = %v, want ErrGone", other, err)
		}
	}
	if !must(Alive(p)) {
		t.Fatal("a signal for another process ended this one")
	}
	if err := Signal(p, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	// Nobody reaps it until the test ends.
	waitFor(t, "the zombie to count as gone", func() bool { return !must(Alive(p)) })
}

func TestAnOddNameDoesNotShiftTheFields(t *testing.T) {
	odd := filepath.Join(t.TempDir(), "a) Z 1 (b")
	if err := os.Symlink("/bin/sh", odd); err != nil {
		t.Fatal(err)
	}
	before := time.Now()
	p, out := start(t, odd, "-c", "echo $$; sleep 600; :")
	readPID(out)
	info := must(Describe(p.PID))
	if parent := must(lookup(p.PID)).parent; parent != os.Getpid() {
		t.Errorf("its parent is %d", parent)
	}
	if info.RSS == 0 || info.Name == "" || info.State == "" || !strings.Contains(strings.Join(info.Command, " "), "sleep 600") {
		t.Errorf("got %+v", info)
	}
	if info.StartedAt.Before(before.Add(-time.Second)) || info.StartedAt.After(time.Now()) {
		t.Errorf("started at %v, want just after %v", info.StartedAt, before)
	}
}

func TestTreeAndDescends(t *testing.T) {
	root, out := start(t, "sh", "-c", `sh -c 'echo $$; sleep 600 & echo $!; wait' & wait`)
	child, grandchild := readPID(out), readPID(out)
	stranger, _ := start(t, "sleep", "600")
	for pid, want := range map[int]bool{root.PID: true, child: true, grandchild: true, stranger.PID: false, os.Getpid(): false} {
		if got := must(Descends(pid, root)); got != want {
			t.Errorf("Descends(%d) = %v, want %v", pid, got, want)
		}
	}
	var got [][2]int
	for _, n := range must(Snapshot()).Tree(root.PID) {
		got = append(got, [2]int{n.Process.PID, n.Depth})
	}
	if want := [][2]int{{root.PID, 0}, {child, 1}, {grandchild, 2}}; !slices.Equal(got, want) {
		t.Errorf("tree is %v, want %v", got, want)
	}
}

func TestListener(t *testing.T) {
	self := must(Identify(os.Getpid()))
	other, _ := start(t, "sleep", "600")
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		l, err := net.Listen("tcp", address)
		if err != nil && address[0] == '[' {
			continue // no IPv6 here
		}
		port := must(l, err).Addr().(*net.TCPAddr).Port
		if got := must(Listener(port)); !got.Is(self) || !must(Listens(self, port)) || must(Listens(other, port)) {
			t.Errorf("%s: the listener is %v, want only %v", address, got, self)
		}
		l.Close()
		if _, err := Listener(port); !errors.Is(err, ErrNoListener) || ListenerSocket(port) != "" {
			t.Errorf("%s: after closing, got %v", address, err)
		}
	}
}

func TestPeer(t *testing.T) {
	t.Chdir(t.TempDir()) // socket paths are short
	l := must(net.Listen("unix", "s"))
	defer l.Close()
	defer must(net.Dial("unix", "s")).Close()
	conn := must(l.Accept())
	defer conn.Close()
	if pid, uid, err := Peer(conn.(*net.UnixConn)); err != nil || pid != os.Getpid() || uid != os.Getuid() {
		t.Errorf("got pid %d, uid %d, %v", pid, uid, err)
	}
}

func BenchmarkSnapshotOf1000Processes(b *testing.B) {
	_, out := start(b, "sh", "-c", `i=0; while [ $i -lt 1000 ]; do sleep 600 & i=$((i+1)); done; echo $$; wait`)
	root := readPID(out)
	for b.Loop() {
		if n := len(must(Snapshot()).Tree(root)); n != 1001 {
			b.Fatalf("saw %d processes", n)
		}
	}
}
