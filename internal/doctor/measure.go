package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
)

// spinTime spans several periods of a CPU quota, and is the same however slow the policy.
const spinTime = 500 * time.Millisecond

// Spin runs a CPU loop for half a second, and returns how many rounds it made in a second.
func Spin() float64 {
	rounds, state := 0, uint64(1)
	start := time.Now()
	for time.Since(start) < spinTime && state != 0 { // state is never 0, but the compiler cannot tell
		for range 100_000 {
			state ^= state << 13
			state ^= state >> 7
			state ^= state << 17
		}
		rounds++
	}
	return float64(rounds) / time.Since(start).Seconds()
}

// policy is how a service is scheduled: the value of each throttle that it has.
type policy map[record.ThrottleReason]string

// utility stands for the light limits of a launchd job with no ProcessType.
const utility = "utility"

func (s *service) policy() policy {
	p := policy{}
	switch {
	case s.plist != nil:
		if s.plist.Nice > 0 {
			p[record.ThrottleNice] = strconv.Itoa(s.plist.Nice)
		}
		switch strings.ToLower(s.plist.ProcessType) {
		case "background", "adaptive":
			p[record.ThrottleBackground] = ""
		case "", "standard":
			p[record.ThrottleBackground] = utility
		}
	case s.unit != nil:
		if nice, _ := strconv.Atoi(s.setting("Nice").Value); nice > 0 {
			p[record.ThrottleNice] = strconv.Itoa(nice)
		}
		if s.setting("CPUSchedulingPolicy").Value == "idle" {
			p[record.ThrottleIdleCPU] = ""
		}
		if cpus := cmp.Or(s.setting("CPUAffinity").Value, s.setting("AllowedCPUs").Value); cpus != "" {
			p[record.ThrottleCores] = strings.Join(strings.Fields(strings.ReplaceAll(cpus, ",", " ")), ",")
		}
		if quota := s.setting("CPUQuota").Value; quota != "" {
			p[record.ThrottleQuota] = quota
		}
	}
	return p
}

// withThrottles adds what is in force on the running gateway.
func (p policy) withThrottles(throttled []record.Throttled) policy {
	for _, t := range throttled {
		if t.Job == "" && t.Harmful {
			p[t.Reason] = t.Value
		}
	}
	return p
}

// commandPrefix returns the command that starts another under p.
func (p policy) commandPrefix() []string {
	var argv []string
	if quota, ok := p[record.ThrottleQuota]; ok {
		argv = append(argv, "systemd-run", "--user", "--scope", "--quiet", "--collect", "--property=CPUQuota="+quota)
	}
	if class, ok := p[record.ThrottleBackground]; class == utility {
		argv = append(argv, "taskpolicy", "-c", utility)
	} else if ok {
		argv = append(argv, "taskpolicy", "-b")
	}
	if nice, ok := p[record.ThrottleNice]; ok {
		argv = append(argv, "nice", "-n", nice)
	}
	if _, ok := p[record.ThrottleIdleCPU]; ok {
		argv = append(argv, "chrt", "-i", "0")
	}
	if cpus, ok := p[record.ThrottleCores]; ok {
		argv = append(argv, "taskset", "-c", cpus)
	}
	return argv
}

// measure times clawsup's own loop here, and again under p.
func (s *service) measure(ctx context.Context, p policy) {
	var rates [2]float64
	for i, argv := range [][]string{s.Spin, slices.Concat(p.commandPrefix(), s.Spin)} {
		output, err := s.Query(ctx, argv...)
		if err == nil {
			_, err = fmt.Sscan(output, &rates[i])
		}
		if err != nil {
			s.reportUnknown(s.subject, "how much its policy slows it", err)
			return
		}
	}
	under, fix := "which has no CPU limit", "Nothing to do."
	if prefix := p.commandPrefix(); prefix != nil {
		under = "`" + strings.Join(prefix, " ") + "`"
		fix = "A low priority costs time only while the machine is busy, so measure under the usual load."
	}
	const message = "A CPU loop takes %.0f µs here and %.0f µs under its policy (%s): a ratio of %.2f×."
	s.report(finding.Measured, location{}, fmt.Sprintf(message, 1e6/rates[0], 1e6/rates[1], under, rates[0]/rates[1]), fix)
}
