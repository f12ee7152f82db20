package standin

import (
	"encoding/json"
	"reflect"
	"slices"
)

// cron returns what SetCron last wrote. The stand-in schedules nothing itself.
func (g *generation) cron() Cron {
	var c Cron
	check(g.dir.load(cronFile, &c))
	return c
}

func (g *generation) listCronJobs(c call) reply { return page("jobs", g.cron().Jobs, c) }

func (g *generation) listCronRuns(c call) reply {
	cron := g.cron()
	if c.Job == "" {
		return page("entries", cron.Runs, c)
	}
	runs := slices.DeleteFunc(cron.Runs, func(run json.RawMessage) bool { return field(run, "jobId") != c.Job })
	if len(runs) == 0 && !slices.ContainsFunc(cron.Jobs, func(job json.RawMessage) bool { return field(job, "id") == c.Job }) {
		return refuse("INVALID_REQUEST", "CRON_JOB_NOT_FOUND", "unknown cron job id: "+c.Job)
	}
	return page("entries", runs, c)
}

// pushCronEvents tells the clients when the history is no longer the one seen, and returns the present one.
func (g *generation) pushCronEvents(seen Cron) Cron {
	now := g.cron()
	if len(now.Runs) > 0 && !reflect.DeepEqual(now.Runs, seen.Runs) {
		for c := range g.clients {
			c.event("cron", object{"action": "finished", "jobId": field(now.Runs[0], "jobId")})
		}
	}
	return now
}

func field(raw json.RawMessage, name string) any {
	var fields object
	check(json.Unmarshal(raw, &fields))
	return fields[name]
}
