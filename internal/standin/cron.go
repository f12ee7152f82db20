package standin

import (
	"encoding/json"
	"reflect"
	"slices"
)

// cron returns what SetCron last wrote. The stand-in schedules nothing itself.
func (g *generation) cron() Cron {
	var c Cron
	exitOnError(g.dir.load(cronFile, &c))
	return c
}

func (g *generation) listCronJobs(c call) reply { return paginate("jobs", g.cron().Jobs, c) }

func (g *generation) listCronRuns(c call) reply {
	cron := g.cron()
	if c.Job == "" {
		return paginate("entries", cron.Runs, c)
	}
	runs := slices.DeleteFunc(cron.Runs, func(run json.RawMessage) bool { return jsonField(run, "jobId") != c.Job })
	if len(runs) == 0 && !slices.ContainsFunc(cron.Jobs, func(job json.RawMessage) bool { return jsonField(job, "id") == c.Job }) {
		return refuse("INVALID_REQUEST", "CRON_JOB_NOT_FOUND", "unknown cron job id: "+c.Job)
	}
	return paginate("entries", runs, c)
}

// pushCronEvents tells the clients when the history is no longer the one seen, and returns the present one.
func (g *generation) pushCronEvents(seen Cron) Cron {
	now := g.cron()
	if len(now.Runs) > 0 && !reflect.DeepEqual(now.Runs, seen.Runs) {
		for c := range g.clients {
			c.event("cron", object{"action": "finished", "jobId": jsonField(now.Runs[0], "jobId")})
		}
	}
	return now
}

func jsonField(raw json.RawMessage, name string) any {
	var fields object
	exitOnError(json.Unmarshal(raw, &fields))
	return fields[name]
}
