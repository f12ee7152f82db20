package secret_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clawsup/clawsup/internal/secret"
)

func TestThroughoutMasksACopy(t *testing.T) {
	type word string
	type note struct {
		Text  string
		Word  word
		At    time.Time
		Lines []string
		Next  *note
	}
	noteOf := func(text string) note {
		return note{text, "hunter22", time.Unix(1, 0), []string{text, "fine"}, &note{Text: text, Lines: []string{}}}
	}
	original := noteOf("hunter22")
	masked := secret.MaskFields(original, func(text string) string { return secret.Mask(text, "hunter22") })
	if diff := cmp.Diff(noteOf("[secret]"), masked) + cmp.Diff(noteOf("hunter22"), original); diff != "" {
		t.Error(diff)
	}
}
