package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/regular"
)

// maxMarkdownSize is far more than the bounded lists of a checkpoint come to.
const maxMarkdownSize = 4 << 20

var markdownName = pattern.New(`^` + idPattern + `\.md$`)

// IDs lists the checkpoints in dir, newest first.
func IDs(dir string) (ids []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list the audits: %w", err)
	}
	for _, entry := range entries {
		if markdownName().MatchString(entry.Name()) {
			ids = append(ids, strings.TrimSuffix(entry.Name(), ".md"))
		}
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids, nil
}

// ReadMarkdown returns the page of a checkpoint in dir. What is not a checkpoint's id does not exist.
func ReadMarkdown(dir, id string) (string, error) {
	if !markdownName().MatchString(id + ".md") {
		return "", fs.ErrNotExist
	}
	text, err := regular.ReadFile(filepath.Join(dir, id+".md"), maxMarkdownSize)
	return string(text), err
}

// Title returns the heading of a checkpoint's page in its two parts: which audit it is, and what that found.
func Title(markdown string) (name, headline string) {
	heading, _, _ := strings.Cut(strings.TrimPrefix(markdown, "# "), "\n")
	name, headline, _ = strings.Cut(heading, ": ")
	return name, headline
}
