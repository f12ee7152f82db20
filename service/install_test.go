package service

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

func TestAwkwardTextStaysTextInBothFiles(t *testing.T) {
	awkward := []string{"plain", "a b", "%h 100%", "$HOME ${HOME}", `it's "x"`, `C:\temp\`, "{{Path}} {{{{", "早报 é", "a ; b", "<a>&amp;"}
	for _, text := range awkward {
		dir := t.TempDir()
		in := Installation{
			User: "owner", Dir: dir, LogFile: "/" + text,
			Argv: []string{"/opt/" + text + "/clawsup", "daemon", text, ";"}, Env: []string{"CLAWSUP_HOME=/" + text},
		}
		for _, in.override = range []installer{&systemd{unit: "clawsup.service"}, mac{}.job("dev.clawsup.agent", false)} {
			file, err := in.Text()
			must(t, err)
			path := filepath.Join(dir, filepath.Base(in.File()))
			write(t, path, file)
			launch := readLaunch(t, path)
			argv := launch.Argv[len(launch.Argv)-4:]
			if !slices.Equal(argv, in.Argv) || !slices.Contains(launch.Env, in.Env[0]) || strings.Contains(file, "{{") {
				t.Errorf("%q reads back as %q from\n%s", text, launch, file)
			}
		}
	}
}

func readLaunch(t *testing.T, path string) record.LaunchSpec {
	var file interface {
		Launch() (record.LaunchSpec, error)
	}
	var err error
	if manager := unitfile.UserManager(nil); strings.HasSuffix(path, ".plist") {
		file, err = manager.ReadPlist(path)
	} else {
		file, err = manager.ReadUnit(filepath.Base(path), path, nil)
	}
	must(t, err)
	launch, err := file.Launch()
	must(t, err)
	return launch
}

func TestAControlCharacterIsRefused(t *testing.T) {
	for _, home := range []string{"/a\nExecStartPre=/bin/false", "/a\xff"} {
		_, err := Installation{Argv: []string{"/bin/clawsup"}, Env: []string{"CLAWSUP_HOME=" + home}}.Text()
		failsWith(t, err, "rename it")
	}
}

func TestASystemServiceRunsAsItsUserFromBoot(t *testing.T) {
	in := Installation{
		System: true, User: "owner", Dir: "/home/owner", Argv: []string{"/bin/clawsup", "daemon"}, StopTimeout: 330 * time.Second,
	}
	for h, want := range map[installer][]string{
		&systemd{system: true}: {"User=owner", "WantedBy=multi-user.target", "TimeoutStopSec=360"},
		mac{}.job("dev.clawsup.agent", true): {
			"UserName</key> <string>owner", "RunAtLoad</key> <true/>", "KeepAlive</key> <true/>",
			"ExitTimeOut</key> <integer>360", "Interactive",
		},
	} {
		in.override = h
		text, err := in.Text()
		must(t, err)
		for _, part := range want {
			if !strings.Contains(prose.OneLine(text), part) {
				t.Errorf("no %q in\n%s", part, text)
			}
		}
	}
}

type fullDisk struct{ *launchd }

func (f fullDisk) register(context.Context, string) error {
	_ = os.WriteFile(f.plist, nil, 0o600)
	return syscall.ENOSPC
}

func TestAFailedUpgradeKeepsTheEarlierFile(t *testing.T) {
	in := Installation{Argv: []string{"/bin/clawsup"}, override: fullDisk{mac{home: t.TempDir()}.job("dev.clawsup.agent", false)}}
	write(t, in.File(), "earlier")
	failsWith(t, in.Install(t.Context()), "no space left")
	equal(t, words(in.File(), ""), []string{"earlier"})
}
