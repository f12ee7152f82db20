package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// parse reads text as a config that must be good.
func parse(t *testing.T, text string) *Config {
	t.Helper()
	cfg, err := Parse("config.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// refuses reads text as a config that must fail with each of want in its error.
func refuses(t *testing.T, text string, want ...string) {
	t.Helper()
	_, err := Parse("config.toml", []byte(text))
	for _, part := range want {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("config %q: got %v, want %q in it", text, err, part)
		}
	}
}

func TestMissingFileGivesTheDefaults(t *testing.T) {
	cfg, err := Load(filepath.Join(t.TempDir(), "config.toml"))
	if err != nil || cfg.Gateway.Kind != KindOpenClaw || cfg.Gateway.Settle.Duration != 3*time.Second || cfg.Restart.Budget != 5 {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestFaultsNameTheirLineAndFix(t *testing.T) {
	refuses(t, "[gateway]\n\nsetle = '1s'", "line 3", "gateway.setle", `"settle"`)
	refuses(t, "[gatway]\nsettle = '1s'", "line 1", `"gateway"`)
	refuses(t, "[gateway]\nsettle = 5", "line 2", "gateway.settle", "unit")
	refuses(t, "[gateway]\nsettle = '5'", "line 2", "unit")
	refuses(t, "[gateway]\nsettle = '-5s'", "line 2", "not a duration")
	refuses(t, "[gateway]\nrun = 3", "line 2", "a command")
	refuses(t, "[gateway]\nrun = []", "line 2", "no program")
	refuses(t, "[gateway]\nfailures = '6'\nkind = 1", "line 2", "whole number", "line 3", "text in quotes")
	refuses(t, "[gateway]\nkind = 'docker'", "line 2", "openclaw")
	refuses(t, "[gateway]\nkind = 'none'\nKIND = 'generic'", "line 3", "already set on line 2")
	refuses(t, "[[gateway]]", "single brackets")
	refuses(t, "gateway = {kind = 'generic'}", "health_url", "unit, run or restart")
	refuses(t, "[gateway]\nmanager = 'commands'", "line 2", "restart =")
	refuses(t, "[restart]\nbudget = 0", "at least 1")
	refuses(t, "[http]\nlisten = '9789'", "host and a port")
	refuses(t, "\n[gateway\n", "line 2", "not valid TOML")
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const clean = "[gateway]\nkind = \"generic\"\nhealth_url = \"http://127.0.0.1:1/\"\nrestart = \"echo 重启\"\nsettle = \"1m30s\"\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, clean).Gateway
	if want.Manager != ManagerCommands || want.Restart[2] != "echo 重启" {
		t.Fatalf("got %+v", want)
	}
	for name, text := range map[string]string{
		"BOM":    "\ufeff" + clean,
		"CRLF":   strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16": utf16,
		"case":   strings.NewReplacer("[gateway]", "[Gateway]", "kind", "Kind", "generic", "GENERIC", "1m30s", "1M 30S").Replace(clean),
	} {
		path := filepath.Join(t.TempDir(), "config.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := Load(path)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, cfg.Gateway); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestSecretsComeFromFileOrVariable(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("\ufefffrom-file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SET", "from-env")
	for line, want := range map[string]string{
		"token = 'inline'":            "inline",
		"token_file = '" + file + "'": "from-file",
		"token_env = 'SET'":           "from-env",
	} {
		cfg := parse(t, "[gateway]\n"+line)
		if cfg.Gateway.Token.Reveal() != want || len(cfg.Secrets) != 1 || cfg.UnresolvedSecrets != nil {
			t.Errorf("%s: got %q, unresolved %v", line, cfg.Gateway.Token.Reveal(), cfg.UnresolvedSecrets)
		}
	}
	if cfg := parse(t, "[gateway]\ntoken_env = 'CLAWSUP_UNSET'"); len(cfg.UnresolvedSecrets) != 1 || cfg.UnresolvedSecrets[0].Line != 2 {
		t.Errorf("unresolved: %v", cfg.UnresolvedSecrets)
	}
	refuses(t, "[gateway]\ntoken = 'a'\ntoken_env = 'SET'", "more than once")
}

func TestHomeFollowsTheProfile(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	for _, tt := range []struct{ flag, openclaw, moved, want string }{
		{want: "/home/a/.clawsup"},
		{flag: "work", want: "/home/a/.clawsup-work"},
		{openclaw: "work", want: "/home/a/.clawsup-work"},
		{flag: "default", openclaw: "work", want: "/home/a/.clawsup"},
		{flag: "work", moved: "~/elsewhere", want: "/home/a/elsewhere"},
		{flag: "../x"},
	} {
		t.Setenv("OPENCLAW_PROFILE", tt.openclaw)
		t.Setenv("CLAWSUP_HOME", tt.moved)
		if home, err := FindHome(tt.flag); home.Dir != tt.want || (err != nil) != (tt.want == "") {
			t.Errorf("%+v: got %q, %v", tt, home.Dir, err)
		}
	}
}
