package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/subprocess"
)

const commandTimeout = 30 * time.Second

// postCommand gives the text on stdin, never as an argument, so that it cannot
// become an option or shell syntax. Exit 0 is delivered.
func postCommand(ctx context.Context, c channel, m record.Message) result {
	env := append(os.Environ(),
		"CLAWSUP_MESSAGE_ID="+m.ID,
		"CLAWSUP_MESSAGE_KIND="+string(m.Kind),
		"CLAWSUP_MESSAGE_CREATED_AT="+m.CreatedAt.Format(time.RFC3339))
	cmd := subprocess.Command{Argv: c.Command, Env: env, Stdin: strings.NewReader(m.Text + "\n"), Timeout: commandTimeout, Combined: true}
	switch output, err := cmd.Run(ctx); {
	case err == nil:
		return result{outcome: delivered, answer: "exit 0 " + output.Stdout}
	case errors.Is(err, context.DeadlineExceeded):
		return result{outcome: failed, answer: fmt.Sprintf("ended after %s: %s", commandTimeout, output.Stdout)}
	default:
		return result{outcome: failed, answer: fmt.Sprintf("%v %s", err, output.Stdout)}
	}
}
