package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/regular"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func accept(t *testing.T, source *Source) {
	t.Helper()
	source.Load()
	if err := source.Accept(); err != nil {
		t.Fatal(err)
	}
}

// acceptedConfig returns the path of a config that has been accepted with text in it.
func acceptedConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	write(t, path, text)
	accept(t, NewSource(path))
	return path
}

// neverAccepted returns the config that stands in for text in a home with no accepted copy.
func neverAccepted(t *testing.T, text string) *Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	write(t, path, text)
	return NewSource(path).LoadJobs()
}

func TestAcceptedCopyIsPrivateAndWrittenOnlyForAValidChange(t *testing.T) {
	path := acceptedConfig(t, "[restart]\nbudget = 1")
	if info, err := os.Stat(AcceptedFile(path)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the copy is %v: %v", info, err)
	}
	before := regular.StampOf(AcceptedFile(path))
	for _, text := range []string{"[restart]\nbudget = 1", "[restart]\nbudget = 0", ""} {
		write(t, path, text)
		accept(t, NewSource(path))
		if regular.StampOf(AcceptedFile(path)) != before {
			t.Errorf("%q was written to the copy", text)
		}
	}
	write(t, path, "[restart]\nbudget = 2")
	accept(t, NewSource(path))
	write(t, path, "[restart")
	if cfg, err := Load(path); err != nil || cfg.FileProblems == nil || cfg.Restart.Budget != 2 {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestBlankConfigIsBadOnlyAfterOneThatSaidSomething(t *testing.T) {
	for _, tt := range []struct {
		accepted, now string
		bad           bool
	}{
		{"[restart]\nbudget = 1", "", true},
		{"[restart]\nbudget = 1", "\ufeff\r\n\t\x00\u00a0", true},
		{"[restart]\nbudget = 1", "# the defaults", false},
		{Starter, "", false},
		{"", "\x00\x00", false},
	} {
		path := acceptedConfig(t, tt.accepted)
		write(t, path, tt.now)
		if _, err := Check(path); (err != nil) != tt.bad || Lost(path) != tt.bad {
			t.Errorf("%q after %.20q: got %v, and lost is %v", tt.now, tt.accepted, err, Lost(path))
		}
	}
}

func TestSecretFileIsFollowedEvenUnderABadConfig(t *testing.T) {
	file := filepath.Join(t.TempDir(), "url")
	write(t, file, "https://one.example")
	path := acceptedConfig(t, fmt.Sprintf("[[notify]]\nkind = 'webhook'\nurl_file = %q", file))
	source := NewSource(path)
	source.Load()
	for _, step := range []struct{ file, text, want, fault string }{
		{file, "https://second.example\r", "https://second.example", ""},
		{file, "\x00", "https://second.example", "is empty"},
		{file, strings.Repeat("x", maxSecretSize+1), "https://second.example", "larger than 64 KiB"},
		{file, "no address", "https://second.example", "not a web address"},
		{path, "[[notify", "https://second.example", "not valid TOML"},
		{file, "https://third.example", "https://third.example", "not valid TOML"},
	} {
		write(t, step.file, step.text)
		changed := source.Changed()
		cfg := source.Load()
		if !changed || source.Changed() {
			t.Errorf("%.30q: changed is %v before the load and %v after", step.text, changed, source.Changed())
		}
		channel, said := cfg.Notify[0], slices.Concat(cfg.FileProblems, cfg.UnresolvedSecrets).Error()
		if channel.URL.Reveal() != step.want || channel.SecretUnreadable || !strings.Contains(said, step.fault) ||
			step.fault == "" && said != "" {
			t.Errorf("%.30q: got %q, unusable %v, with %q", step.text, channel.URL.Reveal(), channel.SecretUnreadable, said)
		}
	}
}

func TestSalvageDoesLessWhereADefaultCouldHarm(t *testing.T) {
	const channel = "[[notify]]\nkind = 'webhook'\nurl = 'https://hook.example'\n"
	for text, want := range map[string]string{
		channel + "[[job]]\nnme = 'a'":                          "watch page channel",
		"[[job]]\ncommand = '''\n" + channel:                    "watch page channel",
		channel + "[http]\ntoken = 'a'\n[audit]\ntimes = 3":     "watch page channel",
		channel + "[http]\ntokn = 'a'":                          "watch channel",
		channel + "[htp]\ntoken = 'a'":                          "watch channel",
		channel + "[http]\nhosts = []\n[http]\ntoken = 'a'":     "watch channel",
		channel + "[http]\nhosts = []\n[auth]\ntoken = 'a'":     "watch channel",
		channel + "[gateway\nkind = 'generic'":                  "page channel",
		channel + "[gateway]\nstart_timeout = 10":               "page channel",
		channel + "[restart]\nrequire_approvl = true":           "watch page approval channel",
		"kind = 'generic'\n" + channel:                          "approval channel",
		channel + "[[notify]]\nname = 'b'\nkind = 'smoke sign'": "watch page channel",
		strings.Repeat("#", MaxSize+1):                          "approval",
	} {
		cfg := neverAccepted(t, text)
		var got []string
		for i, on := range []bool{cfg.Gateway.Kind != KindNone, cfg.HTTP.Listen != "", cfg.Restart.RequireApproval, len(cfg.Notify) == 1} {
			if on {
				got = append(got, []string{"watch", "page", "approval", "channel"}[i])
			}
		}
		if strings.Join(got, " ") != want || cfg.FileProblems == nil {
			t.Errorf("%.120q: got %q with the fault %v, want %q", text, got, cfg.FileProblems, want)
		}
	}
}

func TestFirstConfigWithATypoLeavesTheGatewayWatched(t *testing.T) {
	path := acceptedConfig(t, "")
	write(t, path, "[gateway]\nfalures = 9")
	if cfg := NewSource(path).Load(); cfg.Gateway.Kind != KindOpenClaw || cfg.FileProblems == nil {
		t.Errorf("got %+v with the fault %v", cfg.Gateway, cfg.FileProblems)
	}
}

func TestJobIsDoubtedOnlyWhenItsOwnEntryIsBad(t *testing.T) {
	const brief = "[[job]]\nname = 'brief'\n"
	for text, want := range map[string]string{
		brief + "[[job]]\nname = 'b'\ntimout = 1":              "in force",
		brief + "[[jbo]]\nname = 'b'":                          "in force",
		brief + "job]]\nname = 'b'":                            "in force",
		"[[job]]\nname = 'b\n" + brief:                         "in force",
		brief + "[job.expect]\nfile = 'a'\n[gatway]":           "in force",
		brief + "expect.fiel = 'a'":                            "doubted",
		brief + "[expect]\nfile = 'a'":                         "doubted",
		brief + "[job.expect\nfile = 'a'":                      "doubted",
		"[[job]]\nnme = “brief”":                               "doubted",
		"[[job]]\nname = brief":                                "doubted",
		"[gateway]\nkind = 'none'\nname = 'brief'":             "doubted",
		strings.Repeat("#", MaxSize+1):                         "doubted",
		"[[job]]\nname = 'briefing'\ncommand = ['a brief', 1]": "unlisted",
	} {
		cfg, got := neverAccepted(t, text), "unlisted"
		if _, found := cfg.Job("brief"); found {
			got = "in force"
		}
		if cfg.HasInvalidJob("brief") {
			got = "doubted"
		}
		if got != want {
			t.Errorf("%.80q: the job is %s, want %s", text, got, want)
		}
	}
}

func TestLineEndsChangeNothing(t *testing.T) {
	const clean = "# mine\n[[job]]\nname = 'a'\ncommand = '''\none\ntwo'''\n"
	for _, end := range []string{"\n", "\r\n", "\r"} {
		cfg, err := Load(acceptedConfig(t, strings.ReplaceAll(clean, "\n", end)))
		if err != nil || len(cfg.Jobs) != 1 || cfg.Jobs[0].Command[2] != "one\ntwo" {
			t.Errorf("%q: got %+v, %v", end, cfg, err)
		}
	}
}
