package gateway

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/secret"
)

func TestGatewaySecretsNeedNothingRunning(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("OPENCLAW_STATE_DIR", dir)
	for name, text := range map[string]string{
		"openclaw.json": `{gateway: {port: 1, auth: {token: "fake-config"}}, channels: {$include: "more.json"}}`,
		"more.json":     `{slack: {botToken: "fake-include"}}`,
		".env":          "MODEL_API_KEY=fake-dotenv\nEDITOR=nano\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Some password managers serve such a file as a pipe, which blocks whoever opens it.
	pipe := filepath.Join(dir, ".config", "openclaw", "gateway.env")
	if err := os.MkdirAll(filepath.Dir(pipe), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	const printed, masked = "fake-config fake-include fake-dotenv nano", "[secret] [secret] [secret] nano"
	for name, tt := range map[string]struct {
		gateway config.Gateway
		want    string
	}{
		"run by hand":           {config.Gateway{Kind: config.KindOpenClaw, Manager: config.ManagerRPC}, masked},
		"a child":               {config.Gateway{Kind: config.KindOpenClaw, Manager: config.ManagerChild, Run: []string{"true"}}, masked},
		"a manager that fails":  {config.Gateway{Kind: config.KindOpenClaw, Manager: "broken"}, masked},
		"a config with no kind": {config.Gateway{Manager: config.ManagerRPC}, masked},
		"no gateway":            {config.Gateway{Kind: config.KindNone}, printed},
	} {
		known := Secrets(t.Context(), config.Home{Dir: dir}, &config.Config{Gateway: tt.gateway})
		if got := secret.Mask(printed, known...); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}
