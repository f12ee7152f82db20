package evidence

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
)

// TimestampSlack allows for file systems that keep coarse times.
const TimestampSlack = 2 * time.Second

// Files is the evidence that a run must leave on disk. Each key may be empty.
type Files struct {
	File, Grows string // paths, which may hold {date}; File may be a glob
	Contains    string // what File must match
	Dir         string // where a relative path begins
	Zone        *time.Location
	Patterns    []config.Pattern // the owner's own errors
}

// Path returns the path that File or Grows means on a day.
func (f Files) Path(pattern string, day time.Time) string {
	path := strings.ReplaceAll(pattern, "{date}", day.In(f.Zone).Format(time.DateOnly))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Dir, path)
}

// Baseline is what is known of the files from before a run.
type Baseline struct {
	want Files
	// days are those that {date} can stand for, the likeliest first. The day of the run's end counts too.
	days    []time.Time
	outputs map[string]record.FileBaseline
	ledgers map[string]record.GrowsBaseline
	// watched says that the marks were taken as the run began, so that comparing with them needs no clock.
	watched bool
	watches map[string]*watch
	// matched has the files that File matched as a glob when the run began.
	matched map[string]regular.Stamp
	// ledgerErrors says why a ledger could not be measured.
	ledgerErrors map[string]error
	// compared has the files as they were when Compare last began.
	compared map[string]regular.Stamp
}

// Watch takes the baseline of a run that is about to start. slot may be zero. The caller closes it.
func (f Files) Watch(start, slot time.Time) *Baseline {
	b := f.baseline(start)
	b.watched = true
	if !slot.IsZero() {
		b.days = append(b.days, slot) // it may catch up on yesterday's
	}
	for _, day := range b.days {
		if path := f.Path(f.File, day); f.File != "" && b.watches[path] == nil {
			b.outputs[path] = markOutput(path)
			b.watches[path] = startWatch(path)
			b.markMatches(path)
		}
		if path := f.Path(f.Grows, day); f.Grows != "" && b.ledgers[path].Path == "" {
			b.ledgers[path], _, b.ledgerErrors[path] = readLedger(path)
		}
	}
	return b
}

// Marks measures the files on a day, for the next run of a job whose start nobody will see.
func (f Files) Marks(day time.Time) (output record.FileBaseline, ledger record.GrowsBaseline) {
	if f.File != "" {
		output = markOutput(append(newestMatches(f.Path(f.File, day)), f.Path(f.File, day))[0])
	}
	if f.Grows != "" {
		ledger, _, _ = readLedger(f.Path(f.Grows, day)) // the run's evidence reports the error
	}
	output.Pattern, ledger.Pattern = f.File, f.Grows
	return output, ledger
}

// BaselineFromMarks returns the baseline of a run that is seen only after its end, from the Marks that were taken before it.
func (f Files) BaselineFromMarks(start time.Time, output record.FileBaseline, ledger record.GrowsBaseline) *Baseline {
	b := f.baseline(start)
	b.outputs[output.Path], b.ledgers[ledger.Path] = output, ledger
	return b
}

func (f Files) baseline(start time.Time) *Baseline {
	return &Baseline{
		want:         f,
		days:         []time.Time{start},
		outputs:      map[string]record.FileBaseline{},
		ledgers:      map[string]record.GrowsBaseline{},
		watches:      map[string]*watch{},
		matched:      map[string]regular.Stamp{},
		ledgerErrors: map[string]error{},
	}
}

// Compare returns the evidence in the files of a run that ended at end.
func (b *Baseline) Compare(end time.Time) Findings {
	b.compared = b.stamps()
	seen := map[string]activity{}
	for path, w := range b.watches {
		seen[path] = w.seen()
	}
	var found Findings
	if b.want.File != "" {
		file := b.onAnyDay(b.want.File, end, func(path string) Finding { return b.judgeOutput(path, seen, end) })
		found = append(found, file)
		if file.Met && b.want.Contains != "" {
			found = append(found, fileContains(b.want.Contains, file.Path))
		}
	}
	if b.want.Grows != "" {
		found = append(found, b.onAnyDay(b.want.Grows, end, func(path string) Finding { return b.judgeLedger(path, end) }))
	}
	return found
}

// Changed reports whether a file has changed since Compare last began.
func (b *Baseline) Changed() bool { return !maps.Equal(b.stamps(), b.compared) }

// AnyExists reports whether one of the files is there.
func (b *Baseline) AnyExists() bool { return len(b.stamps()) > 0 }

func (b *Baseline) stamps() map[string]regular.Stamp {
	stamps := map[string]regular.Stamp{}
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(b.outputs)), maps.Keys(b.ledgers)) {
		if stamp := regular.StampOf(path); stamp != (regular.Stamp{}) {
			stamps[path] = stamp
		}
	}
	return stamps
}

// Close ends the watch on the files.
func (b *Baseline) Close() {
	for _, w := range b.watches {
		w.close()
	}
}

// onAnyDay returns the first finding that is met, or else the most specific failure.
func (b *Baseline) onAnyDay(pattern string, end time.Time, judge func(path string) Finding) Finding {
	var best Finding
	tried := map[string]bool{}
	for _, day := range append(b.days, end) {
		path := b.want.Path(pattern, day)
		if tried[path] {
			continue
		}
		tried[path] = true
		f := judge(path)
		if f.Met {
			return f
		}
		if best.Path == "" || f.Fault.Cause != record.CauseNoOutput {
			best = f
		}
	}
	return best
}

// judgeByTime settles the finding of a file that was not marked as the run began, if its time stamp is outside the run.
func (b *Baseline) judgeByTime(kind record.EvidenceKind, path string, marked bool, end time.Time) (f Finding, settled bool) {
	info, err := os.Stat(path)
	switch {
	case err != nil, b.watched && marked:
		return f, false
	case info.ModTime().After(end.Add(TimestampSlack)):
		return Unchecked(kind, path, path+" has been written again since"), true
	case info.ModTime().Before(b.days[0].Add(-TimestampSlack)):
		return noOutput(kind, path, path+" was not written during this run"), true
	}
	return f, false
}
