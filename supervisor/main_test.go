package supervisor

import (
	"testing"

	"github.com/clawsup/clawsup/internal/isolate"
)

func TestMain(m *testing.M) { isolate.Run(m.Run) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
