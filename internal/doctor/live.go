package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/schedule"
	"github.com/clawsup/clawsup/probes"
)

const (
	lowDisk      = 1 << 30
	criticalDisk = 100 << 20
	// longHold is for a lock whose holder gave no limit. lockGrace is the time to end a job after its limit.
	longHold  = 6 * time.Hour
	lockGrace = time.Minute
)

// checkLive checks what no file shows.
func (e *exam) checkLive(ctx context.Context, services []*service) {
	gateway := &service{subject: "gateway"}
	if i := slices.IndexFunc(services, func(s *service) bool { return s.supervised }); i >= 0 {
		gateway = services[i]
	}
	holders, err := ancestry.Holders(e.Home.Locks())
	if err != nil {
		e.unknown("locks", "the locks", err)
	}
	e.checkLocks(holders, e.began)
	var throttled []record.Throttled
	if table, err := ancestry.Snapshot(); err != nil {
		e.unknown("processes", "the running processes", err)
	} else {
		throttled = throttledIn(ctx, &probes.Throttling{}, table, cmp.Or(e.Status.Gateway.PID, gateway.loaded.pid), holders)
		e.checkThrottled(throttled)
		e.checkPort(gateway)
		e.checkStrays(table, services)
	}
	if growth := e.Status.Machine.Growth; growth != nil {
		e.add(finding.MemoryGrowing, "gateway", place{}, ExplainGrowth(*growth),
			"Update OpenClaw and its plugins. Until then, restart it at a quiet time:\nclawsup restart --task \"free memory\"")
	}
	e.checkDisks()
	e.checkZone()
	e.checkGatewayConfig(ctx)
	if e.Spin != nil {
		e.measure(ctx, gateway.subject, gateway.policy().with(throttled))
	}
}

func (e *exam) checkThrottled(throttled []record.Throttled) {
	for _, t := range throttled {
		message, fix := explainThrottle(t)
		f := e.add(finding.ForThrottle(t.Reason), cmp.Or(t.Job, "gateway"), place{key: string(t.Reason)}, message, fix)
		if !t.Harmful {
			f.Severity = record.SeverityInfo
		} else if t.Job != "" {
			f.Severity = record.SeverityWarning
		}
	}
}

func (e *exam) checkLocks(holders []ancestry.Holder, now time.Time) {
	for _, h := range holders {
		limit := longHold
		if h.Limit > 0 {
			limit = h.Limit + lockGrace
		}
		if held := now.Sub(h.Since); h.Process.PID != 0 && held > limit {
			e.add(finding.LockHeldLong, h.Lock, place{}, fmt.Sprintf("%s (pid %d) has held the lock for %s, and whatever else needs it is skipped.", h.Purpose, h.Process.PID, prose.Duration(held)),
				fmt.Sprintf("See what it is doing with `clawsup tree`. If it is stuck:\nkill %d", h.Process.PID))
		}
	}
}

// checkPort reports a gateway that holds the port in place of the service's own.
func (e *exam) checkPort(gateway *service) {
	port := gateway.port()
	holder, err := ancestry.Listener(port)
	if gateway.serves == nil || gateway.loaded.off || !gateway.loaded.known || err != nil {
		return
	}
	if main, err := ancestry.Identify(gateway.loaded.pid); err == nil {
		if own, err := ancestry.Descends(holder.PID, main); own || err != nil || ancestry.SameService(holder.PID, main) {
			return
		}
	}
	info, err := ancestry.Describe(holder.PID)
	// A young process may be the service's own, started since we asked its manager.
	if err == nil && openclaw.IsGateway(info.Command) && info.StartedAt.Before(e.began) {
		e.add(finding.DuplicateGateway, gateway.subject, gateway.key(""),
			fmt.Sprintf("Port %d is held by a gateway that the service did not start (pid %d), so the service's own cannot listen.", port, holder.PID),
			fmt.Sprintf("Stop the other one:\nkill %d", holder.PID))
	}
}

// checkStrays looks for watchdogs and gateways that run outside any service.
func (e *exam) checkStrays(table *ancestry.Table, services []*service) {
	commands, err := table.Commands()
	if err != nil {
		e.unknown("processes", "the running processes", err)
	}
	accounted := []int{e.Status.Gateway.PID}
	for _, s := range services {
		accounted = append(accounted, s.loaded.pid)
	}
	for _, pid := range accounted {
		for _, node := range table.Tree(pid) {
			delete(commands, node.Process.PID)
		}
	}
	for _, pid := range slices.Sorted(maps.Keys(commands)) {
		argv := commands[pid]
		switch {
		case len(argv) == 0:
			continue
		case len(argv) > 1 && isShell(filepath.Base(argv[0])) && !strings.HasPrefix(argv[1], "-") && e.isWatchdog(argv[1]):
			e.add(finding.RivalSupervisor, filepath.Base(argv[1]), place{file: argv[1]},
				fmt.Sprintf("A watchdog for the gateway is running (pid %d). A second supervisor can kill a gateway that is still starting or draining.", pid),
				fmt.Sprintf("Stop it, and whatever starts it:\nkill %d", pid))
		case e.isOtherGateway(table, pid, argv):
			e.add(finding.DuplicateGateway, "gateway", place{},
				fmt.Sprintf("Another gateway runs outside any service (pid %d). That is fine if it has a profile and a bot of its own.", pid),
				fmt.Sprintf("If it is a leftover:\nkill %d", pid)).Severity = record.SeverityInfo
		default:
			continue
		}
		for _, node := range table.Tree(pid) {
			delete(commands, node.Process.PID)
		}
	}
}

func (e *exam) isOtherGateway(table *ancestry.Table, pid int, argv []string) bool {
	ours := e.Status.Gateway.PID
	isLauncher := func(n ancestry.Node) bool { return n.Process.PID == ours }
	// An old release titles every command "openclaw".
	return ours != 0 && strings.TrimSpace(strings.Join(argv, "")) != "openclaw" && openclaw.IsGateway(argv) && !slices.ContainsFunc(table.Tree(pid), isLauncher)
}

var endlessLoop = pattern.New(`\bwhile +(?:true|:|sleep|\[ 1 \])`)

// isWatchdog reports whether a running shell script restarts the gateway in a loop, or is named for that.
func (e *exam) isWatchdog(script string) bool {
	if watchdogName.MatchString(filepath.Base(script)) {
		return true
	}
	if text, _ := e.files.ReadFile(script); !filepath.IsAbs(script) || !endlessLoop.Match(text) {
		return false
	}
	before := len(e.findings)
	does := e.follow(&service{env: []string{"PATH=" + unknown}}, place{}, []string{"sh", script}, "")
	e.findings = e.findings[:before] // it is running, so it could start
	return does.restarts != ""
}

// checkZone checks this process's own TZ. In an audit that is the daemon's.
func (e *exam) checkZone() {
	if _, err := schedule.MachineZone(os.Getenv("TZ")); err != nil {
		e.add(finding.TimezoneUnknown, "clawsup", place{key: "TZ"}, err.Error()+".", "Correct TZ where it is set, then start clawsup again.")
	}
}

// checkDisks checks the space and the logs in clawsup's home and beside the gateway's config.
func (e *exam) checkDisks() {
	dirs := []string{e.Account.HomeDir, e.Home.Dir}
	if file := e.Status.Gateway.ConfigFile; file != "" {
		dirs = append(dirs, filepath.Dir(file))
		for _, log := range e.files.Glob(filepath.Dir(file) + "/logs/*") {
			e.checkLogSize("gateway", place{file: log}, log)
		}
	}
	seen := map[int64]bool{}
	for _, dir := range dirs {
		if free, disk, err := e.FreeDisk(dir); err == nil && !seen[disk] {
			seen[disk] = true
			e.checkFree(dir, free)
		}
	}
}

func (e *exam) checkFree(dir string, free uint64) {
	if free >= lowDisk {
		return
	}
	f := e.add(finding.DiskLow, "disk", place{file: dir}, fmt.Sprintf("Only %s is free on the disk of %s. When it is full, sessions and checkpoints cannot be saved.", humanize.IBytes(free), dir),
		fmt.Sprintf("Free some space. This shows what takes it:\ndu -xk -d 2 %s | sort -n | tail", quote(dir)))
	if free >= criticalDisk {
		f.Severity = record.SeverityWarning
	}
}

func (e *exam) checkGatewayConfig(ctx context.Context) {
	if e.Validate == nil {
		return
	}
	objections, err := e.Validate(ctx)
	if err != nil {
		e.unknown("gateway", "the gateway's config", err)
	}
	file := e.Status.Gateway.ConfigFile
	for _, o := range objections {
		if filepath.IsAbs(o.Key) && o.Key != file {
			continue // a missing program, which its service's checks report
		}
		e.add(finding.ConfigInvalid, "gateway", place{file: file, key: o.Key}, fmt.Sprintf("The next start will fail on %s: %s.", o.Key, strings.TrimSuffix(o.Message, ".")),
			"Correct that key before anything restarts the gateway, and run `clawsup doctor` again.")
	}
}
