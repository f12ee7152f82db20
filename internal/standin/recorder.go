package standin

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const recorderCapacity = 1000

// recorder holds the latest diagnostic events of one process.
type recorder struct {
	events []object // oldest first
	seq    int64
}

// emit records a diagnostic event. The caller holds mu.
func (g *generation) emit(kind string, fields object) {
	if g.config.get("diagnostics.enabled") == false {
		return
	}
	r := &g.recorder
	r.seq++
	event := object{"seq": r.seq, "ts": time.Now().UnixMilli(), "type": kind}
	maps.Copy(event, fields)
	r.events = append(r.events[max(0, len(r.events)+1-recorderCapacity):], event)
}

// stability answers with the newest events that match. The count and the two seqs are of all that match.
func (g *generation) stability(c call) reply {
	if c.Limit < 0 || c.Limit > recorderCapacity {
		return invalid("limit must be between 1 and 1000")
	}
	r := g.recorder
	events := slices.DeleteFunc(append([]object{}, r.events...), func(e object) bool {
		return e["seq"].(int64) <= c.SinceSeq || c.Type != "" && e["type"] != c.Type
	})
	byType := map[string]int{}
	for _, e := range events {
		byType[e["type"].(string)]++
	}
	body := object{"capacity": recorderCapacity, "count": len(events), "dropped": r.seq - int64(len(r.events)),
		"events": events[max(0, int64(len(events))-cmp.Or(c.Limit, 50)):], "summary": object{"byType": byType}}
	if len(events) > 0 {
		body["firstSeq"], body["lastSeq"] = events[0]["seq"], events[len(events)-1]["seq"]
	}
	return ok(body)
}
