package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func TestCheckpointIsWrittenWhateverTheReviewerDoes(t *testing.T) {
	for _, tt := range []struct {
		keys  string
		state ReviewState
		want  string
	}{
		{`reviewer = "cat >/dev/null; printf '# Odd\\r\\nThe brief drifts.'"`, ReviewAnswered,
			"model-written advice. It has not been checked, and nothing acts on it.\n\n    # Odd\n    The brief drifts.\n"},
		{`reviewer = "yes drift | head -c 3000000"`, ReviewAnswered, "…\n"},
		{`reviewer = "echo"`, ReviewSilent, "gave no advice (silent): it said nothing."},
		{`reviewer = "echo starting >&2; echo not logged in >&2; exit 7"`, ReviewFailed, "exit status 7: not logged in"},
		{`reviewer = ["no-such-reviewer"]`, ReviewFailed, "cannot find the program"},
		{"reviewer = \"trap '' TERM; sleep 600 & sleep 600\"\nreviewer_timeout = '200ms'", ReviewTimeout, "ended after 0.2s"},
		{"reviewer = 'echo advice'\nreviewer_daily_limit = 0", ReviewSkipped, "daily limit of 0"},
	} {
		t.Run(tt.keys, func(t *testing.T) {
			t.Parallel()
			g := newRig(t, tt.keys)
			if r := g.now(); r.Review.State != tt.state || len(r.Review.Advice) > 2*adviceLength {
				t.Errorf("got %.200v", *r.Review)
			}
			wantText(t, g.read("latest.md"), "nothing needs you", tt.want)
			wantText(t, g.read("latest.json"), fmt.Sprintf(`"review":{"state":%q`, tt.state))
			if sent := g.summaries(); len(sent) != 1 || strings.Contains(sent[0], "drift") {
				t.Errorf("sent %q", sent)
			}
		})
	}
}

func TestCheckpointIsOnDiskBeforeTheReviewerStarts(t *testing.T) {
	g := newRig(t, `reviewer = "grep -o unfinished latest.md"`)
	if r := g.now(); r.Review.Advice != "unfinished" {
		t.Errorf("got %+v", r.Review)
	}
}

func TestReviewerLimitOutlastsARestartAndEndsWithTheDay(t *testing.T) {
	g := newRig(t, "reviewer = 'echo x >> ../asked; echo fine'\nreviewer_daily_limit = 2")
	review := func(days int) ReviewState {
		must(t, g.Store.Close())
		var err error
		g.Store, err = store.Open(t.Context(), g.Home.Database())
		must(t, err)
		r, err := g.Write(t.Context(), g.observed, record.TriggerScheduled)
		must(t, err)
		r.At = day(days, "12:00")
		r, err = g.Review(t.Context(), r)
		must(t, err)
		return r.Review.State
	}
	got := fmt.Sprint([]ReviewState{review(1), review(1), review(1), review(2)})
	r := g.audit(record.TriggerExtra)
	if r.Review != nil || got != "[answered answered skipped answered]" || g.read("../asked") != "x\nx\nx\n" {
		t.Errorf("got %s, and then %+v", got, r.Review)
	}
}

func TestSecretsReachNoFileMessageOrReviewer(t *testing.T) {
	const key, token = "sk-abcdefghijklmnopqrstuvwx", "http://127.0.0.1:1/from-a-variable"
	t.Setenv("SECOND_HOOK", token)
	g := newRig(t, "reviewer = 'cat > ../seen; env >> ../seen; cat ../leak'\n"+openClaw+
		"[[notify]]\nname = 'two'\nkind = 'webhook'\nurl_env = 'SECOND_HOOK'")
	must(t, os.WriteFile(filepath.Join(g.Home.Dir, "leak"), []byte("I found "+hookURL), 0o600))
	g.ran(record.Run{Job: "job " + key, Verdict: record.VerdictFailed, Detail: strings.Repeat("x", 270) + " " + hookURL})
	g.restarted("one", record.RestartRolledBack)
	g.incident(incident.RunFailed, token, true)
	g.observed.Status.Warnings = []string{"Bearer " + key}
	g.now()
	for name, text := range map[string]string{
		"page": g.read("latest.md"), "JSON": g.read("latest.json"), "input": g.read("../seen"), "summary": g.summaries()[0],
	} {
		if strings.Contains(text, "127.0.0.1:1") || strings.Contains(text, "sk-abc") || !strings.Contains(text, "secret") {
			t.Errorf("the %s has a secret, or lacks the text around it:\n%s", name, text)
		}
	}
	wantText(t, g.read("../seen"), "Change nothing", "# Audit of", "task one")
}

func TestNoHalfOfASecretIsLeftWhereTheReviewersOutputIsCut(t *testing.T) {
	// The blanks put the address across the edge of what is kept.
	const keptStart, keptEnd = 4 << 20, 64 << 10
	blanks := func(n int) string { return fmt.Sprintf("head -c %d /dev/zero | tr '\\\\0' ' '", n) }
	for _, script := range []string{
		blanks(keptStart-len(hookURL)+2) + "; printf " + hookURL + "; " + blanks(2*keptEnd),
		"(" + blanks(keptStart) + "; printf " + hookURL + "; " + blanks(keptEnd-len(hookURL)+2) + ") >&2; exit 1",
	} {
		review := newRig(t, `reviewer = "`+script+`"`).now().Review
		if text := review.Advice + review.Detail; strings.Contains(text, "127.0.0.1") || text == "" {
			t.Errorf("%s gave %q", script, text)
		}
	}
}
