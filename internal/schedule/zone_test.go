package schedule

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAPOSIXZoneGivesTheSlotsOfItsNamedTwin(t *testing.T) {
	from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for rule, name := range map[string]string{
		"CST-8":                                "Asia/Shanghai",
		"<+03>-3":                              "Europe/Istanbul",
		"IST-5:30":                             "Asia/Kolkata",
		"UTC0":                                 "UTC",
		":Asia/Tokyo":                          "Asia/Tokyo",
		"EST5EDT,M3.2.0,M11.1.0":               "America/New_York",
		"CET-1CEST,M3.5.0,M10.5.0/3":           "Europe/Berlin",
		"<+1030>-10:30<+11>-11,M10.1.0,M4.1.0": "Australia/Lord_Howe",
	} {
		t.Run(rule, func(t *testing.T) {
			for _, text := range []string{"30 2 * * *", "30 1 * * *", "0 0 1 1 *"} {
				byRule, _ := mustParse(t, text, rule)
				byName, _ := mustParse(t, text, name)
				if got, want := slots(byRule, from, 800, time.RFC3339), slots(byName, from, 800, time.RFC3339); got != want {
					t.Errorf("%q gives %s, want %s", text, got, want)
				}
			}
		})
	}
}

func TestAZoneThatCannotBeReadIsRefusedByName(t *testing.T) {
	for _, name := range []string{"Asia/Shangai", "CST", "Etc/GMT+99", "CST-99", "EST5EDT,M3.2.0", "CST-8\nx", "+08:00", "UTC+8", "gmt-5"} {
		if _, err := Zone(name); err == nil || !strings.Contains(err.Error(), strings.Fields(name)[0]) {
			t.Errorf("%q gives %v", name, err)
		}
	}
}

func TestAZoneFileIsReadOnlyIfItIsARegularFile(t *testing.T) {
	dir := t.TempDir()
	file, pipe := filepath.Join(dir, "zone"), filepath.Join(dir, "pipe")
	// The file has no transitions and one type, which is an hour east.
	data := "TZif" + strings.Repeat("\x00", 32) + "\x00\x00\x00\x01\x00\x00\x00\x04" + "\x00\x00\x0e\x10\x00\x00" + "ONE\x00"
	if err := errors.Join(os.WriteFile(file, []byte(data), 0o600), syscall.Mkfifo(pipe, 0o600)); err != nil {
		t.Fatal(err)
	}
	if zone, err := MachineZone(":" + file); err != nil || offsetAt(time.Now().In(zone)) != time.Hour {
		t.Errorf("got %v: %v", zone, err)
	}
	for _, path := range []string{pipe, dir, filepath.Join(dir, "missing")} {
		if zone, err := MachineZone(path); err == nil || zone != time.UTC {
			t.Errorf("%s gives %v: %v", path, zone, err)
		}
	}
}
