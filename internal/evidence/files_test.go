package evidence

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/subprocess"
)

func sh(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

// outcome is "ok", "weak", or the cause of the first finding that is not met.
func outcome(found Findings) string {
	if unmet, lacking := found.FirstUnmet(); lacking {
		return string(unmet.Fault.Cause)
	}
	if found.ProveWork() {
		return "ok"
	}
	return "weak"
}

// fileCase is what a job finds, what it does, and what that proves.
type fileCase struct{ before, during, want string }

// judgeBothWays judges each case as a run that is watched, and as one that is seen only after its end.
func judgeBothWays(t *testing.T, want Files, cases map[string]fileCase) {
	for name, tt := range cases {
		t.Run(name, func(t *testing.T) {
			want.Dir, want.Zone = t.TempDir(), time.UTC
			sh(t, want.Dir, tt.before)
			start := time.Now()
			output, ledger := want.Marks(start)
			watched := want.Watch(start, time.Time{})
			defer watched.Close()
			sh(t, want.Dir, tt.during)
			// The first to read the file would move its time of access.
			recalled := want.BaselineFromMarks(start, output, ledger).Compare(time.Now())
			for how, found := range map[string]Findings{"watched": watched.Compare(time.Now()), "recalled": recalled} {
				if outcome(found) != tt.want || !filepath.IsAbs(found[0].Path) {
					t.Errorf("%s: got %+v, want %s", how, found, tt.want)
				}
			}
		})
	}
}

// oldFile is a file with yesterday's news. Its last line lets the clock of the time stamps move on.
const oldFile = "echo x >f; touch -t 202001010000 f; sleep 0.02"

func TestExpectedFile(t *testing.T) {
	const login = "echo 'Not logged in · Please run /login'"
	judgeBothWays(t, Files{File: "f"}, map[string]fileCase{
		"written":                   {"", "echo x >f", "ok"},
		"new content":               {oldFile, "echo y >f", "ok"},
		"the same bytes":            {oldFile, "sleep 0.02; echo x >f", "ok"},
		"removed and written":       {oldFile, "rm f; echo x >f", "ok"},
		"moved into place":          {oldFile, "echo x >g; mv g f", "ok"},
		"through a link":            {"mkdir d; echo x >d/g; ln -s d/g f", "echo y >f", "ok"},
		"absent":                    {"", "", "no_output"},
		"left from just before":     {"echo x >f", "", "no_output"},
		"stamped in the future":     {"echo x >f; touch -t 209901010000 f", "", "no_output"},
		"touched":                   {oldFile, "touch f", "no_output"},
		"its mode changed":          {oldFile, "chmod 600 f", "no_output"},
		"nothing appended":          {oldFile, "true >>f", "no_output"},
		"empty":                     {"", ": >f", "no_output"},
		"only a newline":            {"", "echo >f", "no_output"},
		"only a byte order mark":    {"", `printf '\357\273\277\r\n' >f`, "no_output"},
		"NULs":                      {"", "head -c 3000000 /dev/zero >f", "no_output"},
		"NULs, then data":           {"", "head -c 3000000 /dev/zero >f; echo x >>f", "ok"},
		"an empty archive":          {"", "gzip </dev/null >f", "no_output"},
		"an archive":                {"", "echo x | gzip >f", "ok"},
		"an empty xz":               {"", `printf '\3757zXZ\0' >f; head -c 26 /dev/zero >>f`, "no_output"},
		"an empty bzip2":            {"", `printf 'BZh9\027rE8P\220\0\0\0\0' >f`, "no_output"},
		"an empty zip":              {"", `printf 'PK\005\006' >f; head -c 18 /dev/zero >>f`, "no_output"},
		"text that begins as a zip": {"", "echo PKU >f", "ok"},
		"text that begins as bzip2": {"", "echo BZh >f", "ok"},
		"appended":                  {oldFile, "echo y >>f", "ok"},
		"a newline appended":        {oldFile, "echo >>f", "no_output"},
		"an error appended":         {oldFile, login + " >>f", "auth"},
		"a folder":                  {"", "mkdir f", "no_output"},
		"a pipe":                    {"mkfifo f", "", "no_output"},
		"only an error":             {"", login + " >f", "auth"},
		"only an error, in UTF-16":  {"", `printf '\377\376' >f; ` + login + " | iconv -f UTF-8 -t UTF-16LE >>f", "auth"},
		"a report quotes an error":  {"", "echo '# Last night' >f; " + login + " >>f", "ok"},
		"written and thrown away":   {"", "echo x >f; rm f", "no_output"},
		"the old one moved aside":   {oldFile, "mv f f.old", "no_output"},
	})
}

func TestWhatOnlyTheKernelCanTell(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the watch")
	}
	for name, tt := range map[string]fileCase{
		"touched and read":          {oldFile, "touch f; sleep 0.02; cat f", "no_output"},
		"only its time of change":   {oldFile, "touch -m f", "no_output"},
		"given another time":        {oldFile, "touch -t 202101010000 f", "no_output"},
		"the same bytes, and read":  {oldFile, "echo x >f; read x <f", "ok"},
		"copied with its old times": {oldFile + "; cp -p f g", "cp -p g f", "ok"},
		"the same, with a newline":  {"printf x >f", "echo x >f", "ok"},
		"moved on":                  {"mkdir next", "echo x >f; mv f next", "weak"},
		"read and removed":          {"", "echo x >f; cat f; rm f", "weak"},
	} {
		want := Files{File: "f", Dir: t.TempDir(), Zone: time.UTC}
		sh(t, want.Dir, tt.before)
		before := want.Watch(time.Now(), time.Time{})
		sh(t, want.Dir, tt.during)
		if found := before.Compare(time.Now()); outcome(found) != tt.want {
			t.Errorf("%s: got %+v, want %s", name, found, tt.want)
		}
	}
}

func TestLedger(t *testing.T) {
	const full, alike = "seq 1000 >f", "yes ok | head -50 >f"
	capped := func(n int) string { return fmt.Sprintf("tail -n %d f >g; mv g f", n) }
	judgeBothWays(t, Files{Grows: "f"}, map[string]fileCase{
		"new":                           {"", "printf x >f", "ok"},
		"appended":                      {"echo x >f", `printf 'y\r\n' >>f`, "ok"},
		"lines that end in CR":          {`printf 'a\rb\r' >f`, `printf 'c\r' >>f`, "ok"},
		"rewritten with more":           {"echo long >f", `printf 'a\nb' >g; mv g f`, "ok"},
		"capped":                        {full, "echo new >>f; " + capped(1000), "ok"},
		"capped lower":                  {full, "echo new >>f; " + capped(10), "ok"},
		"capped at one":                 {"echo old >f", "echo new >f", "ok"},
		"capped, with lines that recur": {`printf 'a\nb\na\n' >f`, "echo a >>f; " + capped(3), "ok"},
		"capped, newest first":          {full, "(echo new; head -n 999 f) >g; mv g f", "ok"},
		"rotated, then written":         {full, "mv f f.1; echo new >f", "ok"},
		"rotated, with the same line":   {alike, "mv f f.1; echo ok >f", "ok"},
		"rotated at each run":           {"echo ok >f", "mv f f.1; echo ok >f", "ok"},
		"written, then rotated":         {full, "echo new >>f; mv f f.1", "ok"},
		"written, copied and emptied":   {full, "echo new >>f; cp f f.1; : >f", "ok"},
		"written, then compressed":      {full, "echo new >>f; gzip f; : >f", "ok"},
		"touched":                       {"echo x >f", "touch f", "no_output"},
		"blank lines":                   {"echo x >f", `printf ' \r\n\n\0\0\n' >>f`, "no_output"},
		"a longer last line":            {`printf 'a\nb\n' >f`, `printf 'a\nlonger\n' >f`, "no_output"},
		"only capped":                   {full, capped(1000), "no_output"},
		"only shortened":                {full, capped(500), "no_output"},
		"its last lines removed":        {full, "head -n 990 f >g; mv g f", "no_output"},
		"only rotated":                  {full, "mv f f.1; : >f", "no_output"},
		"only backed up":                {full, "cp f f.bak", "no_output"},
		"a pipe":                        {"mkfifo f", "", "no_output"},
		"gained only an error":          {full, "echo 'Credit balance is too low' >>f", "billing"},
		"gained a row and an error":     {full, "echo row >>f; echo 'Credit balance is too low' >>f", "ok"},
	})
}

func TestDayInAPath(t *testing.T) {
	zone := time.FixedZone("Shanghai", 8*60*60)
	start := time.Date(2026, 3, 2, 23, 50, 0, 0, zone).UTC()
	for name, tt := range map[string]struct {
		day  string
		took time.Duration
		want string
	}{
		"the day in its zone":      {"2026-03-02", 0, "ok"},
		"the slot's day":           {"2026-03-01", 0, "ok"},
		"across midnight":          {"2026-03-03", 20 * time.Minute, "ok"},
		"days later":               {"2026-03-05", 50 * time.Hour, "ok"},
		"tomorrow, before its day": {"2026-03-03", 0, "no_output"},
	} {
		want := Files{File: "{date}", Dir: t.TempDir(), Zone: zone}
		before := want.Watch(start, start.Add(-24*time.Hour))
		end := start.Add(tt.took)
		sh(t, want.Dir, fmt.Sprintf("echo x >%[1]s; TZ=UTC0 touch -m -t %s %[1]s", tt.day, end.Format("200601021504")))
		if found := before.Compare(end); outcome(found) != tt.want {
			t.Errorf("%s: got %+v", name, found)
		}
	}
}

func TestLaterWriteProvesNoEarlierRun(t *testing.T) {
	want := Files{File: "f", Grows: "f", Dir: t.TempDir(), Zone: time.UTC}
	sh(t, want.Dir, "echo x >f")
	baseline := want.BaselineFromMarks(time.Now().Add(-2*time.Hour), record.FileBaseline{}, record.GrowsBaseline{})
	found := baseline.Compare(time.Now().Add(-time.Hour))
	if len(found) != 2 || !found[0].Unchecked || !found[1].Unchecked {
		t.Errorf("got %+v", found)
	}
}

func TestFileMustContain(t *testing.T) {
	judgeBothWays(t, Files{File: "f", Contains: "^## Wetter ☀$"}, map[string]fileCase{
		"clean":           {"", `printf '# Brief\n## Wetter ☀\n' >f`, "ok"},
		"BOM and CRLF":    {"", `printf '\357\273\277## Wetter ☀\r\nfine\r\n' >f`, "ok"},
		"CR":              {"", `printf '# Brief\r## Wetter ☀\rfine' >f`, "ok"},
		"in colour":       {"", `printf '\033[1m## Wetter\033[0m ☀\n' >f`, "ok"},
		"far down":        {"", `seq 100000 >f; echo '## Wetter ☀' >>f`, "ok"},
		"another heading": {"", `echo '## Sport' >f`, "no_match"},
		"an old match":    {`echo '## Wetter ☀' >f`, "", "no_output"},
	})
}

func TestCheckCommand(t *testing.T) {
	check := func(timeout time.Duration, env []string, argv ...string) Finding {
		return Check(t.Context(), subprocess.Command{Argv: argv, Dir: "/", Env: env, Timeout: timeout})
	}
	env := []string{"PATH=/bin", "N=0"}
	for want, got := range map[string]Finding{
		"true the check passed":                             check(time.Minute, nil, "true"),
		"false the check failed (exit status 1): 0 of 3":    check(time.Minute, env, "sh", "-c", "echo $N of 3; false"),
		"false the check did not finish in time":            check(50*time.Millisecond, nil, "sh", "-c", "sleep 600; true"),
		`false the check failed (cannot find the program "`: check(time.Minute, nil, "no-such-check"),
	} {
		if !strings.HasPrefix(fmt.Sprint(got.Met, " ", got.Detail), want) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestAGlobIsMetByAnyFileThatTheRunWrote(t *testing.T) {
	const old = "mkdir -p out; for n in 1 2 3 4 5 6; do echo old >out/$n.md; done; touch -d '1 hour ago' out/*; "
	judgeBothWays(t, Files{File: "out/*.md"}, map[string]fileCase{
		"a new file":               {old, "echo new >out/7.md", "ok"},
		"in a new folder":          {"", "mkdir out; echo new >out/7.md", "ok"},
		"an old one rewritten":     {old, "echo fresh >out/6.md", "ok"},
		"beside an empty one":      {old, "echo new >out/7.md; : >out/8.md", "ok"},
		"nothing":                  {old, "", "no_output"},
		"the last run's, just now": {old + "echo last >out/7.md", "", "no_output"},
		"only touched":             {old + "echo last >out/7.md", "touch out/7.md", "no_output"},
		"empty":                    {old, ": >out/7.md", "no_output"},
		"another kind":             {old, "echo new >out/7.txt", "no_output"},
		"an editor's hidden file":  {old, "echo new >out/.7.md", "no_output"},
		"a folder":                 {old, "mkdir out/7.md", "no_output"},
	})
	judgeBothWays(t, Files{File: "*.md", Contains: "Weather"}, map[string]fileCase{
		"one of two has it":   {"", "echo Weather >a.md; sleep 0.02; echo News >b.md", "ok"},
		"only an old one has": {"echo Weather >a.md; touch -d '1 hour ago' a.md", "echo News >b.md", "no_match"},
	})
	judgeBothWays(t, Files{File: "[x] notes/brief [1].md"}, map[string]fileCase{
		"a name with brackets": {"mkdir '[x] notes'", "echo new >'[x] notes/brief [1].md'", "ok"},
	})
	judgeBothWays(t, Files{File: "[x] notes/*.md"}, map[string]fileCase{
		"a folder with brackets": {"mkdir '[x] notes'", "echo new >'[x] notes/a.md'", "ok"},
	})
}
