package automation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// owner marks our incidents, since clawsup's own jobs share their codes and may share their names.
	owner = "automation"
	// allJobs is the subject of a problem that is no one job's.
	allJobs = "gateway cron"
	// emptyCluster is how many recent empty results on one runtime point to that runtime.
	emptyCluster = 3
)

// faults returns all that is wrong, by what is remembered.
func (m *memory) faults(cfg *config.Config) []incident.Fault {
	if cfg.Gateway.Kind != config.KindOpenClaw {
		return nil
	}
	all, odd := m.sorted(), m.watch.Odd
	var faults []incident.Fault
	var vanished []string
	for _, a := range all {
		faults = append(faults, faultsOf(a, cfg)...)
		if !a.VanishedAt.IsZero() {
			vanished = append(vanished, fmt.Sprintf("%s (%s)", a.Name, a.Schedule))
		}
		if odd == "" {
			odd = a.Odd
		}
	}
	if m.watch.Stopped != "" {
		faults = append(faults, incident.Fault{Problem: incident.SchedulerStopped, Report: incident.Report{Subject: allJobs, Detail: m.watch.Stopped}})
	}
	if vanished != nil {
		faults = append(faults, incident.Fault{Problem: incident.AutomationVanished, Report: incident.Report{Subject: allJobs, Detail: "The gateway no longer has " + strings.Join(vanished, ", ") + "."}})
	}
	if odd != "" {
		faults = append(faults, incident.Fault{Problem: incident.AutomationUnreadable, Report: incident.Report{Subject: allJobs, Detail: odd, Action: "shows what it cannot read as unknown"}})
	}
	if !m.watch.Since.IsZero() {
		faults = append(faults, unmatched(cfg.Automations, all)...)
	}
	return append(faults, emptyRuntimes(all)...)
}

func faultsOf(a *record.Automation, cfg *config.Config) []incident.Fault {
	subject := a.Name
	if _, taken := cfg.Job(subject); taken || a.Namesake {
		subject = record.NamesakeLabel(subject)
	}
	var faults []incident.Fault
	for _, p := range incident.Catalogue() {
		if t, present := a.Troubles[p.Code]; present {
			faults = append(faults, incident.Fault{Problem: p, Report: incident.Report{Subject: subject, Since: t.Since, Detail: t.Detail, Fix: t.Fix}})
		}
	}
	if len(a.Owed) == 0 {
		return faults
	}
	owed := a.Owed[0]
	report := incident.Report{
		Subject: subject, Since: owed.EndedAt,
		Detail: fmt.Sprintf("The run of %s finished, but its message was not delivered: %s", moment(owed.StartedAt), owed.Error),
		Action: "sends the message to " + owed.Chat.Place() + " again, without running the job again",
		Fix:    "Run `openclaw channels status`, mend the chat, then run `clawsup notify retry`.",
	}
	switch {
	case owed.Chat.To == "":
		report.Action, report.Fix = "cannot send it again, since there is no chat or no text to send", "Check the job's delivery with "+cronCommand("show", a.ID)+"."
	case owed.Held != "":
		report.Action = "waits for the gateway's own retries, and sends the message again if they fail"
	}
	return append(faults, incident.Fault{Problem: incident.NotificationMissing, Report: report})
}

// unmatched reports the entries that match no job. A job that has vanished is reported as that.
func unmatched(entries []config.Automation, all []*record.Automation) []incident.Fault {
	var faults []incident.Fault
	for _, entry := range entries {
		if slices.ContainsFunc(all, func(a *record.Automation) bool { return entry.Matches(a.ID, a.Name) }) {
			continue
		}
		detail := fmt.Sprintf("The gateway has no job named %q, so nothing is checked for it.", entry.Name)
		distance := func(a *record.Automation) int { return levenshtein.ComputeDistance(entry.Name, a.Name) }
		if len(all) > 0 {
			detail += fmt.Sprintf(" The nearest name is %q.", slices.MinFunc(all, func(a, b *record.Automation) int { return distance(a) - distance(b) }).Name)
		}
		faults = append(faults, incident.Fault{Problem: incident.AutomationUnmatched, Report: incident.Report{Subject: entry.Name, Detail: detail}})
	}
	return faults
}

// emptyRuntimes reports each runtime on which empty results cluster, unless a login or a model is failing too.
func emptyRuntimes(all []*record.Automation) []incident.Fault {
	type cluster struct {
		empties        int
		jobs, remedies []string
	}
	clusters := map[string]cluster{}
	for _, a := range all {
		if len(a.Recent) == 0 {
			continue
		}
		last := a.Recent[len(a.Recent)-1]
		if last.Boundary == record.BoundaryAuth || last.Boundary == record.BoundaryModel {
			return nil
		}
		for _, ending := range a.Recent {
			if ending.Empty && ending.Runtime != "" && ending.Runtime == last.Runtime {
				c := clusters[ending.Runtime]
				clusters[ending.Runtime] = cluster{c.empties + 1, append(c.jobs, a.Name), append(c.remedies, ending.Remedy)}
			}
		}
	}
	var faults []incident.Fault
	for _, runtime := range slices.Sorted(maps.Keys(clusters)) {
		if c := clusters[runtime]; c.empties >= emptyCluster {
			slices.Sort(c.remedies)
			faults = append(faults, incident.Fault{Problem: incident.RuntimeEmpty, Report: incident.Report{
				Subject: runtime,
				Detail:  fmt.Sprintf("%d recent runs of %s ended empty on the runtime %s, while auth and model were fine.", c.empties, english.OxfordWordSeries(slices.Compact(c.jobs), "and"), runtime),
				Fix:     "In the gateway's config set " + strings.Join(slices.Compact(c.remedies), ", and ") + " and then run `clawsup smoke`.",
			}})
		}
	}
	return faults
}
