package e2e

import (
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// pastRuns gives a job a history that ends one interval ago, with one letter for each run.
func pastRuns(job string, interval, usual time.Duration, letters string) (runs []record.Run) {
	verdicts := map[rune]record.Verdict{
		'.': record.VerdictOK, '~': record.VerdictOK, 'h': record.VerdictHold, '0': record.VerdictZeroWork,
		'x': record.VerdictFailed, 't': record.VerdictTimeout, 's': record.VerdictSkipped, 'm': record.VerdictMissed,
	}
	for i, letter := range letters {
		share := map[rune]float64{'.': 0.7 + float64(i*i%7)/10, '~': 0.8 + float64(i%3)/10, 'h': 0.2, '0': 0.02, 'x': 0.1, 't': 2}[letter]
		runs = append(runs, record.Run{
			ID: fmt.Sprint(job, i), Job: job, Source: record.SourceClawsup, Verdict: verdicts[letter], Unverified: letter == '~',
			StartedAt: time.Now().Add(time.Duration(i-len(letters)) * interval), DurationSeconds: share * usual.Seconds(),
		})
	}
	return runs
}

// addHistory gives a new account the history that takes weeks to make.
func addHistory(tx *store.Tx) (err error) {
	const day = 24 * time.Hour
	for _, runs := range [][]record.Run{
		pastRuns("morning-brief", day, 4*time.Minute, "..........x......0....."),
		pastRuns("inbox-triage", time.Hour, 50*time.Second, "..hh.h....t..hhh..s..h.."),
		pastRuns("ledger-sync", 6*time.Hour, 12*time.Second, "......m................."),
		pastRuns("notes-backup", day, 30*time.Second, "~~~~~~~~~"),
	} {
		_, failed := tx.AddRuns(runs)
		err = errors.Join(err, failed)
	}
	return errors.Join(err, addStates(tx, []pastState{
		{1500, record.GatewayHealthy}, {1130, record.GatewayDegraded}, {1095, record.GatewayHealthy},
		{560, record.GatewayHung}, {557, record.GatewayHealthy},
	}))
}

type pastState struct {
	minutesAgo time.Duration
	state      record.GatewayState
}

func addStates(tx *store.Tx, states []pastState) (err error) {
	for _, past := range states {
		err = errors.Join(err, tx.RecordGatewayState(past.state, time.Now().Add(-past.minutesAgo*time.Minute)))
	}
	return err
}
