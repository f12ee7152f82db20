package config

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestStarter(t *testing.T) {
	uncomment := func(text string) string { return regexp.MustCompile(`(?m)^#([^#])`).ReplaceAllString(text, "$1") }
	settingsOf := func(text string) *Config {
		cfg := parse(t, text)
		cfg.ReadAt, cfg.HTTP.ListenGiven = time.Time{}, false
		return cfg
	}
	none := settingsOf("")
	if got := settingsOf(Starter); !reflect.DeepEqual(got, none) {
		t.Errorf("as it is written, it changes the config to %+v", got)
	}
	if all := parse(t, uncomment(Starter)); len(all.Notify) != 1 || len(all.Jobs) != 1 {
		t.Errorf("uncommented, it gives %+v", all)
	}
	_, settings, _ := strings.Cut(Starter, "\n[gateway]")
	stated := regexp.MustCompile(`.*# example.*`).ReplaceAllString(uncomment("[gateway]"+settings), "")
	if got := settingsOf(stated); !reflect.DeepEqual(got, none) {
		t.Errorf("it states these defaults:\n%+v\nand they are:\n%+v", got, none)
	}
}
