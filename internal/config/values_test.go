package config

import "testing"

func TestMemoryLimitIsASizeWithItsUnit(t *testing.T) {
	for text, want := range map[string]uint64{"3GiB": 3 << 30, " 1.5 gib ": 3 << 29, "800MiB": 800 << 20, "2GB": 2e9, "2G": 2e9} {
		if got := parse(t, "[watch]\nrestart_above_memory = '"+text+"'").Watch.RestartAboveMemory.Bytes; got != want {
			t.Errorf("%q is %d bytes, want %d", text, got, want)
		}
	}
	for _, value := range []string{"3000", "'3000'", "''", "'0GiB'", "'-1GiB'", "'1,5GiB'", "'80%'", "'lots'", "'99999999EiB'"} {
		refuses(t, "[watch]\nrestart_above_memory = "+value, "line 2", "watch.restart_above_memory", `"3GiB"`)
	}
}

func TestTokenLimitIsAPositiveNumber(t *testing.T) {
	if got := parse(t, "[watch]\ntokens_per_hour = 2_000_000").Watch.TokensPerHour; got != 2e6 {
		t.Errorf("got %d", got)
	}
	refuses(t, "[watch]\ntokens_per_hour = 0", "line 2", "at least 1", "remove the key")
	refuses(t, "[watch]\ntokens_per_hour = '2M'", "line 2", "whole number")
}
