package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

const commandTimeout = 30 * time.Second

// postCommand gives the text on stdin, never as an argument, so that it cannot
// become an option or shell syntax. Exit 0 is delivered.
func postCommand(ctx context.Context, c config.Notify, m record.Message) result {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	cmd.Env = append(os.Environ(),
		"CLAWSUP_MESSAGE_ID="+m.ID,
		"CLAWSUP_MESSAGE_KIND="+string(m.Kind),
		"CLAWSUP_MESSAGE_CREATED_AT="+m.CreatedAt.Format(time.RFC3339))
	var output opening
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(m.Text+"\n"), &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // a child left in the background may keep the pipes open

	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return result{outcome: delivered, answer: "exit 0 " + string(output)}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return result{outcome: failed, answer: fmt.Sprintf("ended after %s: %s", commandTimeout, output)}
	default:
		return result{outcome: failed, answer: fmt.Sprintf("%v %s", err, output)}
	}
}

// opening keeps the start of what is written to it.
type opening []byte

func (o *opening) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), replyLimit-len(*o))]...)
	return len(p), nil
}
