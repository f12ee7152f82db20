package headline

import (
	"testing"

	"github.com/clawsup/clawsup/internal/isolate"
)

func TestMain(m *testing.M) { isolate.Run(m.Run) }
