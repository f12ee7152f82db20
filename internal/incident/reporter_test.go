package incident

import (
	"database/sql"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/store"
)

func TestAlertsOutliveTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, path := t.Context(), filepath.Join(t.TempDir(), "db")
		st, db := must(store.Open(ctx, path)), must(sql.Open("sqlite", path))
		defer st.Close()
		defer db.Close()
		r := NewReporter(st, func() Tracker { return trackerFor("ops") }, strings.Clone, slog.New(slog.DiscardHandler))
		observe := func(down, invalid bool) {
			for range 3 {
				r.Set(ctx, ConfigInvalid, invalid, Report{})
				r.Set(ctx, GatewayDown, down, Report{})
				time.Sleep(storeRetry)
				r.Tick(ctx)
			}
		}
		observe(false, true)
		wantSent(t, st, "alert config_invalid")

		must(db.Exec("CREATE TRIGGER full BEFORE INSERT ON incidents BEGIN SELECT raise(FAIL, 'disk full'); END"))
		observe(true, true)
		spare := <-r.Spare()
		defer spare.Close()
		wantSent(t, spare, "alert store_failed, alert gateway_down")
		observe(true, false)
		wantSent(t, spare, "recovery config_invalid")
		if open := must(r.OpenIncidents(ctx)); len(open) != 2 {
			t.Errorf("open are %+v", open)
		}

		must(db.Exec("DROP TRIGGER full"))
		observe(true, false)
		wantSent(t, st, "recovery store_failed")
		observe(false, false)
		wantSent(t, st, "recovery gateway_down")
		wantSent(t, spare, "")
		if all, open := must(st.Incidents(ctx, time.Time{})), must(r.OpenIncidents(ctx)); len(all) != 3 || len(open) != 0 {
			t.Errorf("the history is %+v", all)
		}
	})
}
