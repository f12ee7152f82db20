package openclaw_test

import (
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestStartupFailureIsTheLatestIfItIsRecent(t *testing.T) {
	const prefix = ".openclaw/logs/stability/openclaw-stability-"
	install, _ := locate(t, files{
		stockFile:                        `{}`,
		prefix + "1-startup_failed.json": `{"generatedAt":"2026-03-04T11:00:00Z","error":{"message":"older"}}`,
		prefix + "2-startup_failed.json": `{"generatedAt":"2026-03-04T12:00:00Z","error":{"message":"newer"}}`,
	}, openclaw.Hints{})
	noon := time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	equal(t, "since the morning", install.StartupFailure(noon.Add(-2*time.Hour)), "newer")
	equal(t, "since the afternoon", install.StartupFailure(noon.Add(time.Hour)), "")
}

func TestClobberedFilesAreThoseOfThisConfig(t *testing.T) {
	f := files{stockFile: `{}`, stockFile + ".clobbered.1": "", stockFile + ".bak": "", ".openclaw/other.json.clobbered.1": ""}
	install, _ := locate(t, f, openclaw.Hints{})
	equal(t, "files", install.ClobberedFiles(), []string{install.ConfigFile + ".clobbered.1"})
}
