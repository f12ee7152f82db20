package jobs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestLogKeepsTheStartAndTheEndInConstantMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "run.log")
	log, chunk := openLog(path), bytes.Repeat([]byte("x"), 60_000)
	fmt.Fprint(log, "first")
	for range 2000 {
		_, _ = log.Write(chunk)
	}
	fmt.Fprint(log, "last")
	if err := log.close(); err != nil || cap(log.rest.Bytes()) > 3*logTail {
		t.Errorf("%v, with %d bytes in memory", err, cap(log.rest.Bytes()))
	}
	text, _ := os.ReadFile(path)
	bothEnds := bytes.HasPrefix(text, []byte("first")) && bytes.HasSuffix(text, []byte("last"))
	if len(text) > logHead+logTail+100 || !bothEnds || !bytes.Contains(text, []byte("left out 109 MiB")) {
		t.Errorf("got %d bytes, with %q", len(text), bytes.Trim(text[5:len(text)-4], "x"))
	}
}

func TestLogsAreBoundedByNumberSizeAndAge(t *testing.T) {
	for name, tt := range map[string]struct {
		logs  int
		size  int64
		apart time.Duration
		want  int
	}{
		"number": {logsKept + 5, 1, time.Minute, logsKept},
		"size":   {20, 4 << 20, time.Minute, 16},
		"age":    {6, 1, 7 * 24 * time.Hour, 5},
	} {
		logs, now := t.TempDir(), time.Now()
		dir := jobLogs(logs, "../早报")
		for i := range tt.logs {
			path := filepath.Join(dir, fmt.Sprintf("%03d.log", i))
			check(t, openLog(path).close())
			check(t, os.Truncate(path, tt.size))
			check(t, os.Chtimes(path, now, now.Add(-time.Duration(i)*tt.apart)))
		}
		PruneLogs(logs, now)
		if left, _ := os.ReadDir(dir); len(left) != tt.want || left[tt.want-1].Name() != fmt.Sprintf("%03d.log", tt.want-1) {
			t.Errorf("%s: %d are left", name, len(left))
		}
	}
}

func TestReadLogShowsTheOutputOrSaysWhyNot(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "kept.log"), []byte("hello"), 0o600))
	for log, want := range map[string]string{
		filepath.Join(dir, "kept.log"):   "hello",
		filepath.Join(dir, "pruned.log"): "is gone",
		"":                               "has no log",
	} {
		var got string
		run := record.Run{ID: "a", Verdict: record.VerdictOK, Log: log}
		if err := ReadLog(t.Context(), nil, run, true, func(text []byte) { got += string(text) }); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", log, got, want)
		}
	}
}
