package regular

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyASmallRegularFileIsRead(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("fits", []byte("1234"), 0o600))
	must(t, os.WriteFile("large", []byte("12345"), 0o600))
	must(t, os.Symlink("fits", "link"))
	must(t, syscall.Mkfifo("pipe", 0o600))
	for _, path := range []string{"fits", "link"} {
		if data, err := ReadFile(path, 4); string(data) != "1234" || err != nil {
			t.Errorf("%s: got %q, %v", path, data, err)
		}
	}
	for path, want := range map[string]string{
		"large": "larger than 4 B", "none": "no such",
		"pipe": "not a regular file", "/dev/zero": "not a regular file", ".": "not a regular file",
	} {
		if _, err := ReadFile(path, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestStampSeesAReplacementOfTheSameSizeAndTime(t *testing.T) {
	dir := t.TempDir()
	file, twin := filepath.Join(dir, "file"), filepath.Join(dir, "twin")
	for _, path := range []string{file, twin} {
		must(t, os.WriteFile(path, []byte(filepath.Base(path)), 0o600))
		must(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
	}
	before := StampOf(file)
	_, err := ReadFile(file, 4)
	must(t, err)
	if StampOf(file) != before {
		t.Error("reading the file changed its stamp")
	}
	must(t, os.Rename(twin, file))
	if StampOf(file) == before {
		t.Error("the replacement has the same stamp")
	}
}
