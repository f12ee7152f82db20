package record

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSummaryIsTheSameInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var runs []Run
		var lastGood time.Time
		troubles := map[Verdict]bool{}
		for i, verdict := range rapid.SliceOfN(rapid.SampledFrom(Verdicts()), 1, 12).Draw(t, "verdicts") {
			runs = append(runs, Run{ID: string(rune('a' + i)), Verdict: verdict, StartedAt: time.Unix(int64(i), 0)})
			troubles[verdict] = true
			if verdict.Good() {
				lastGood = runs[i].StartedAt
				clear(troubles)
			}
		}
		var s JobSummary
		for _, r := range rapid.Permutation(runs).Draw(t, "order") {
			s.Add(r, time.Unix(100, 0))
		}
		if s.Last.ID != runs[len(runs)-1].ID || !s.LastGood.Equal(lastGood) || len(s.BadRuns) != len(troubles) || s.FirstRun.Unix() != 0 {
			t.Fatalf("got %+v", s)
		}
	})
}

func TestARunFromBeforeTheClockSteppedBackIsNotTheLastForEver(t *testing.T) {
	now := time.Now()
	var s JobSummary
	s.Add(Run{ID: "future", Verdict: VerdictOK, StartedAt: now.AddDate(1, 0, 0)}, now.AddDate(1, 0, 0))
	s.Add(Run{ID: "present", Verdict: VerdictFailed, StartedAt: now}, now)
	if s.Last.ID != "present" || len(s.BadRuns) != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestOnlyAProvenRunIsRememberedAsProof(t *testing.T) {
	now := time.Now()
	proven := Run{ID: "a", Verdict: VerdictOK, StartedAt: now.Add(-9 * time.Hour)}
	stored := JobSummary{Runs: 1, Last: proven, LastSuccess: proven.StartedAt} // as the first release kept it
	var fresh JobSummary
	fresh.Add(proven, now)
	for _, s := range []JobSummary{stored, fresh} {
		s.Add(Run{ID: "b", Verdict: VerdictOK, Unverified: true, StartedAt: now.Add(-time.Hour)}, now)
		s.Add(Run{ID: "c", Verdict: VerdictFailed, StartedAt: now}, now)
		if !s.ProvenAt().Equal(proven.StartedAt) {
			t.Errorf("the proof is from %v", s.ProvenAt())
		}
	}
}
