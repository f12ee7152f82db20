package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

type installReport struct {
	Service, File, Home, Result, Text string
	Status                            *record.Status
	Warnings                          []string
	Findings                          []record.Finding
}

func (h *home) installService(args ...string) installReport {
	h.t.Helper()
	return decode[installReport](h.run(append([]string{"install", "--json"}, args...)...).exits(0))
}

// withProgramAt returns h, running a copy of clawsup at path.
func (h *home) withProgramAt(path string) *home {
	h.t.Helper()
	must(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	h.exec("cp", h.bin, path).exits(0)
	moved := *h
	moved.bin = path
	return &moved
}

func environmentOf(t testing.TB, pid int) []string {
	return strings.Split(readFile(t, fmt.Sprintf("/proc/%d/environ", pid)), "\x00")
}

func TestInstallUpgradeAndUninstall(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	g := newStandin(h)
	g.install()
	gatewayPID := g.pid()
	unit := h.path(".config/systemd/user/clawsup.service")

	dry := h.run("install", "--dry-run").exits(0)
	if !isMissing(unit) || !isMissing(h.dir) {
		t.Error("a dry run wrote something")
	}
	h.run("install").exits(0).says("Installed the systemd user unit clawsup.service",
		"healthy", "OpenClaw 20", "systemd user unit "+gatewayUnit, "telegram:"+ownerChat)
	if text := readFile(t, unit); text != dry.stdout || strings.Contains(text, gatewayToken) {
		t.Errorf("the dry run showed\n%s\nand the unit is\n%s", dry.stdout, text)
	}
	for name, want := range map[string]string{
		"Type": "notify", "WatchdogUSec": "1min", "Restart": "always", "StartLimitIntervalUSec": "0",
		"KillMode": "mixed", "TimeoutStopUSec": "6min", "WantedBy": "default.target", "UnitFileState": "enabled",
	} {
		if got := unitProperty(t, "clawsup", name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	path := readFile(t, filepath.Join(h.dir, "path"))
	if !strings.HasPrefix(path, h.searchPath()) {
		t.Errorf("the recorded PATH is %q", path)
	}

	// The agent upgrades to a moved program, with the gateway's PATH and no way to the bus.
	first := unitProperty(t, "clawsup", "MainPID")
	agent := h.withProgramAt(h.path("new", "clawsup"))
	agent.env = []string{"HOME=" + h.userHome, "PATH=/nowhere",
		"OPENCLAW_SHELL=exec", "OPENCLAW_SERVICE_MARKER=openclaw", "OPENCLAW_GATEWAY_TOKEN=" + gatewayToken}
	report := agent.installService()
	second := report.Status.Daemon.PID
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", second))
	if report.Result != "upgraded" || fmt.Sprint(second) == first || program != agent.bin {
		t.Errorf("the upgrade runs %s: %+v", program, report)
	}
	if text := readFile(t, unit); strings.Contains(text, "OPENCLAW") || readFile(t, filepath.Join(h.dir, "path")) != path {
		t.Errorf("the agent's environment was taken:\n%s", text)
	}

	must(t, syscall.Kill(second, syscall.SIGKILL))
	waitFor(t, "systemd to start the daemon again", func() bool {
		return unitProperty(t, "clawsup", "NRestarts") == "1" && unitProperty(t, "clawsup", "ActiveState") == "active"
	})

	h.run("uninstall").exits(0).says("Removed", h.dir)
	link := h.path(".config/systemd/user/default.target.wants/clawsup.service")
	if !isMissing(unit) || !isMissing(link) || unitProperty(t, "clawsup", "MainPID") != "0" {
		t.Error("the service is still there")
	}
	if isMissing(h.database()) || hasEnded(gatewayPID) || unitProperty(t, gatewayUnit, "UnitFileState") != "enabled" {
		t.Error("the data or the gateway was touched")
	}
	h.run("uninstall").exits(0).says("nothing to remove")
}

func TestInstallKeepsAwkwardTextAndProfilesApart(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	for i, name := range []string{"早 100%h {{Path}}", `it's "$HOME" \t ${x};`} {
		h := newHome(t)
		h = h.withProgramAt(h.path(name, "clawsup"))
		h.dir, h.listen = h.path(name, "home"), fmt.Sprint("127.0.0.1:", 9800+i)
		h.env = append(h.env, "CLAWSUP_HOME="+h.dir, "PATH=.:"+h.path(name),
			"HTTPS_PROXY=http://127.0.0.1:3128/%41", "HTTP_PROXY=http://me:hunter2@127.0.0.1:3128")
		h.configure(jobsOnly)
		report := h.installService("--profile", fmt.Sprint("p", i))
		env := environmentOf(t, report.Status.Daemon.PID)
		for _, want := range []string{
			"CLAWSUP_HOME=" + h.dir, "PATH=" + h.path(name) + ":" + systemPath, "HOME=" + h.userHome, "USER=e2e",
			"HTTPS_PROXY=http://127.0.0.1:3128/%41",
		} {
			if !slices.Contains(env, want) {
				t.Errorf("the daemon has no %q in %q", want, env)
			}
		}
		text := fmt.Sprint(report, env)
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "HTTP_PROXY has a password") ||
			report.Status.Profile != fmt.Sprint("p", i) {
			t.Errorf("the report and the environment are %s", text)
		}
	}
	systemctl(t, "is-active", "clawsup-p0.service")
	systemctl(t, "is-active", "clawsup-p1.service")
}

func TestInstallRefusesAndWarns(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	unit := h.path(".config/systemd/user/clawsup.service")
	h.configure("[gateway]\nknid = 1")
	h.run("install").exits(2).says("knid")
	h.configure(jobsOnly)
	h.run("install", "--system").exits(3).says("sudo clawsup install --system")
	h.withProgramAt("/tmp/unpacked/clawsup").run("install").exits(3).says("temporary folder")
	h.withProgramAt(h.path("scratch/go-build123/b001/exe/clawsup")).run("install").exits(3).says("go install")
	byHand := h.startDaemon()
	h.run("install").exits(3).says(fmt.Sprintf("kill %d", byHand.pid()), "Nothing was changed")
	byHand.stop()
	if !isMissing(unit) {
		t.Fatal("a refused install wrote the unit")
	}
	stranger := *h
	stranger.env = append(slices.Clone(h.env), "HOME="+h.path("other"))
	stranger.run("install").exits(1).says("systemd does not read")

	h.configure(jobsOnly, "[watch]\ndeadman_url_env = \"PING_URL\"")
	h.env = append(h.env, "PING_URL=http://127.0.0.1:1/secret")
	h.run("install").exits(0).says("PING_URL, which the service does not have", "Nothing could reach the owner")
	writeFile(t, unit+".d/mine.conf", "[Service]\nEnvironment=PING_URL=http://127.0.0.1:1/secret\n")
	warnings := fmt.Sprint(h.installService().Warnings)
	if strings.Contains(warnings, "PING_URL") || strings.Contains(warnings, "lingering") {
		t.Errorf("with the variable in a drop-in, and lingering on: %s", warnings)
	}

	h.configure(jobsOnly, newWebhook(t).toml("ops"))
	if report := h.installService(); len(report.Warnings)+len(report.Findings) > 0 {
		t.Errorf("a sound install reports %q and %+v", report.Warnings, report.Findings)
	}
	writeFile(t, h.path(".config/systemd/user/backup.service"), "[Service]\nExecStart=/opt/gone/backup\n")
	h.run("install").exits(0).says("program_missing", "backup.service", "/opt/gone/backup")

	h.run("uninstall").exits(0)
	must(t, os.Chmod(filepath.Join(h.dir, "run", "daemon.lock"), 0))
	h.run("install").exits(1).says("ended at once (exit 1)", "daemon.lock")
}

// childServer is the config of a generic child that idles, and runs ~/do on SIGUSR2.
func childServer(h *home) string {
	writeFile(h.t, h.path("server.sh"), `trap 'sleep 0.3; echo $$ >>~/drained; exit 0' TERM; trap 'sh ~/do' USR2; `+
		`echo $$ >~/pid.new; mv ~/pid.new ~/pid; while :; do sleep 0.05; done`)
	return fmt.Sprintf("[gateway]\nkind = \"generic\"\nrun = [\"sh\", %q]\nhealth_url = \"http://127.0.0.1:%d/\"",
		h.path("server.sh"), freePort(h.t))
}

// awaitChild waits for childServer to start, and returns its pid.
func awaitChild(h *home) (pid int) {
	h.t.Helper()
	waitFor(h.t, "the child to start", func() bool { return !isMissing(h.path("pid")) })
	_, err := fmt.Sscan(readFile(h.t, h.path("pid")), &pid)
	must(h.t, err)
	must(h.t, os.Remove(h.path("pid")))
	return pid
}

func TestInstallFromAChildGatewayDoesNotBlockItsDrain(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	h.configure(childServer(h))
	h.run("install").exits(0).says("child process of clawsup")
	first := awaitChild(h)
	writeFile(t, h.path("do"), "clawsup install --json >~/report")
	must(t, syscall.Kill(first, syscall.SIGUSR2))
	second := awaitChild(h)
	if report := readFile(t, h.path("report")); !strings.Contains(report, `"queued"`) {
		t.Errorf("the child's install said %s", report)
	}
	h.run("uninstall").exits(0)
	if drained := readFile(t, h.path("drained")); drained != fmt.Sprintf("%d\n%d\n", first, second) {
		t.Errorf("of %d and %d, these drained: %q", first, second, drained)
	}
}

func TestInstallAsASystemService(t *testing.T) {
	t.Setenv("WS_ROOT", "1")
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	writeFile(t, "/run/systemd/system/sysinit.target", "[Unit]\nDescription=Every ordinary service needs this\n")
	must(t, os.Mkdir("/etc/systemd/system", 0o755)) // the sandbox hides the machine's
	must(t, os.Remove("/var/lib/systemd/linger/e2e"))
	h.run("install", "--dry-run").exits(0).says("lingering is off", "enable-linger")

	h.env = []string{"HOME=/root", "PATH=" + systemPath, "SUDO_USER=e2e", "SUDO_COMMAND=" + h.bin + " install"}
	h.run("install").exits(3).says("without sudo")
	report := h.installService("--system")
	if report.File != "/etc/systemd/system/clawsup.service" || report.Home != h.dir ||
		!strings.Contains(fmt.Sprint(report.Warnings), "run `clawsup doctor` as e2e") {
		t.Errorf("installed %+v", report)
	}
	h.exec("stat", "-c", "%U", fmt.Sprint("/proc/", report.Status.Daemon.PID)).says("e2e")
	h.exec("systemctl", "is-enabled", "clawsup").exits(0)
	if roots := h.exec("find", h.dir, "!", "-user", "e2e").exits(0).stdout; roots != "" {
		t.Errorf("root owns %s", roots)
	}
	h.run("uninstall").exits(0).says("systemd system unit")
	if !isMissing(report.File) || !hasEnded(report.Status.Daemon.PID) {
		t.Error("the service is still there")
	}
}

func TestDaemonAsAContainersFirstProcess(t *testing.T) {
	t.Parallel()
	unshare := []string{"--pid", "--fork", "--mount-proc", "--kill-child"}
	if err := exec.Command(needProgram(t, "unshare"), append(unshare, "true")...).Run(); err != nil {
		skipUnlessCI(t, "cannot make a pid namespace: %v", err)
	}
	h := newHome(t)
	h.configure(childServer(h))
	writeFile(t, h.path("server.sh"), "(sh -c 'sleep 0.1; touch ~/orphan' &); "+readFile(t, h.path("server.sh")))
	container := h.start(h.path("daemon.out"), "unshare", append(unshare, h.bin, "daemon")...)
	t.Cleanup(func() { _ = container.cmd.Process.Kill() }) // unshare ignores SIGTERM
	awaitChild(h)
	children := func(pid string) []string { return strings.Fields(h.exec("pgrep", "-P", pid).stdout) }
	first := children(fmt.Sprint(container.pid()))[0]
	waitFor(t, "the orphan to end and be collected", func() bool { return !isMissing(h.path("orphan")) && len(children(first)) == 1 })
	h.exec("kill", first).exits(0)
	if code := container.wait(); code != 0 || isMissing(h.path("drained")) {
		t.Errorf("the container exited %d; drained: %v", code, !isMissing(h.path("drained")))
	}
}
