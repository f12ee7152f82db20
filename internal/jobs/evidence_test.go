package jobs

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func sh(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func TestEvidenceInFiles(t *testing.T) {
	const file, dated, grows = "expect.file = 'f'", "expect.file = '{date}'", "expect.grows = 'f'"
	for name, tt := range map[string]struct {
		key, before, during string
		took                time.Duration
		want                bool
	}{
		"written":                  {key: file, during: "echo x >f", want: true},
		"written again":            {key: file, before: "echo x >f; touch -t 202001010000 f", during: "echo x >f", want: true},
		"moved into place":         {key: file, before: "echo x >f; cp -p f g", during: "mv g f", want: true},
		"absent":                   {key: file},
		"left from just before":    {key: file, before: "echo x >f"},
		"stamped in the future":    {key: file, before: "echo x >f; touch -t 209901010000 f"},
		"empty":                    {key: file, during: ": >f"},
		"only a newline":           {key: file, during: "echo >f"},
		"a folder":                 {key: file, during: "mkdir f"},
		"the day in its zone":      {key: dated, during: "echo x >2026-03-02", want: true},
		"the slot's day":           {key: dated, during: "echo x >2026-03-01", want: true},
		"across midnight":          {key: dated, during: "echo x >2026-03-03", took: 20 * time.Minute, want: true},
		"tomorrow, before its day": {key: dated, during: "echo x >2026-03-03"},
		"a new ledger":             {key: grows, during: "printf x >f", want: true},
		"appended":                 {key: grows, before: "echo x >f", during: "printf 'y\r\n' >>f", want: true},
		"rewritten with more":      {key: grows, before: "echo long >f", during: "printf 'a\nb' >g; mv g f", want: true},
		"touched":                  {key: grows, before: "echo x >f", during: "touch f"},
		"blank lines":              {key: grows, before: "echo x >f", during: "printf ' \r\n\n' >>f"},
		"a longer line":            {key: grows, before: "echo x >f", during: "echo longer >f"},
		"a pipe":                   {key: grows, before: "mkfifo f"},
	} {
		job := jobOf(t, tt.key, "timezone = 'Asia/Shanghai'")
		job.Dir = t.TempDir()
		start := time.Date(2026, 3, 2, 23, 50, 0, 0, job.Zone()).UTC()
		sh(t, job.Dir, tt.before)
		before := takeBaseline(job, start.Add(-24*time.Hour), start)
		sh(t, job.Dir, tt.during)
		if got := before.compare(start.Add(tt.took)); len(got) != 1 || got[0].Met != tt.want || !filepath.IsAbs(got[0].Path) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEvidenceIsCheckedAgainLater(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	sh(t, dir, "echo x >kept; echo x >moved; echo x >emptied")
	var evidence []record.Evidence
	for _, name := range []string{"kept", "moved", "emptied", "never"} {
		evidence = append(evidence, FileWritten(filepath.Join(dir, name), now, time.Now()))
	}
	sh(t, dir, "rm moved; : >emptied")
	if gone := Vanished(evidence); len(gone) != 2 || filepath.Base(gone[0].Path) != "moved" || filepath.Base(gone[1].Path) != "emptied" {
		t.Errorf("got %+v", gone)
	}
	if e := FileWritten(filepath.Join(dir, "kept"), now.Add(-2*time.Hour), now.Add(-time.Hour)); e.Met {
		t.Errorf("a later write proves an earlier run: %+v", e)
	}
}

func TestCheckCommand(t *testing.T) {
	ended, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for want, got := range map[string]record.Evidence{
		"true the check passed":                             Check(t.Context(), []string{"true"}, "/", nil),
		"false the check failed (exit status 1): 0 of 3":    Check(t.Context(), []string{"sh", "-c", "echo $N of 3; false"}, "/", []string{"PATH=/bin", "N=0"}),
		"false the check did not finish in time":            Check(ended, []string{"sh", "-c", "sleep 600; true"}, "/", nil),
		`false the check failed (cannot find the program "`: Check(t.Context(), []string{"no-such-check"}, "/", nil),
	} {
		if !strings.HasPrefix(fmt.Sprint(got.Met, " ", got.Detail), want) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestEnvironmentIsFilledIn(t *testing.T) {
	env := environment([]string{"PATH=/venv:/bin", "LANG=C"}, "/opt/node:/bin", map[string]string{"LANG": "de"})
	for _, want := range []string{"PATH=/venv:/bin:/opt/node", "LANG=de"} {
		if !slices.Contains(env, want) {
			t.Errorf("no %s in %q", want, env)
		}
	}
	for _, name := range []string{"HOME=", "USER=", "PATH="} {
		if !slices.ContainsFunc(environment(nil, "", nil), func(pair string) bool { return strings.HasPrefix(pair, name) && pair != name }) {
			t.Errorf("%s is not filled in", name)
		}
	}
}

func TestLogKeepsTheStartAndTheEndInConstantMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "run.log")
	log, chunk := openLog(path), bytes.Repeat([]byte("x"), 60_000)
	fmt.Fprint(log, "first")
	for range 2000 {
		_, _ = log.Write(chunk)
	}
	fmt.Fprint(log, "last")
	if err := log.close(); err != nil || cap(log.rest.buf) > 3*logTail {
		t.Errorf("%v, with %d bytes in memory", err, cap(log.rest.buf))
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
