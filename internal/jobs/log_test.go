package jobs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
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
	if len(text) > logHead+logTail+100 || !bytes.HasPrefix(text, []byte("first")) || !bytes.HasSuffix(text, []byte("last")) || !bytes.Contains(text, []byte("left out 109 MiB")) {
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
			for _, err := range []error{openLog(path).close(), os.Truncate(path, tt.size), os.Chtimes(path, now, now.Add(-time.Duration(i)*tt.apart))} {
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		PruneLogs(logs, now)
		if left, _ := os.ReadDir(dir); len(left) != tt.want || left[tt.want-1].Name() != fmt.Sprintf("%03d.log", tt.want-1) {
			t.Errorf("%s: %d are left", name, len(left))
		}
	}
}
