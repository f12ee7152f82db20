package evidence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// Check runs a check command, which must exit 0. Its program is looked for on the PATH of its own environment.
func Check(ctx context.Context, check subprocess.Command) Finding {
	var output subprocess.Output
	program, err := subprocess.LookPath(check.Argv[0], check.Dir, check.Env)
	if err == nil {
		check.Argv, check.Combined = slices.Concat([]string{program}, check.Argv[1:]), true
		output, err = check.Run(ctx)
	}
	why := Diagnosis{Cause: record.CauseCheckFailed}
	switch {
	case err == nil:
		return Met(record.EvidenceCheck, "", "the check passed")
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		why.Detail = "the check did not finish in time"
	default:
		message := LastMessage(secret.Mask(output.Stdout, secret.InEnvironment(check.Env)...))
		why.Detail = strings.TrimSuffix(fmt.Sprintf("the check failed (%v): %s", err, message), ": ")
	}
	return Unmet(record.EvidenceCheck, "", why)
}
