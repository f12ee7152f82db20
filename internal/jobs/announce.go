package jobs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// maxContent is the most that a job's message quotes of its output, and of its file. That is some 70 messages in a chat.
const maxContent = outputSize

var errContentLost = errors.New("its text was lost, because clawsup's home could not be written")

// content is a job's message with its placeholders filled in, or why that cannot be had.
type content struct {
	text string
	err  error
}

// readContent writes the message of a run that is ok.
func readContent(job config.Job, run record.Run, result evidence.Result, stdout *subprocess.Tail, secrets []secret.Value) content {
	var output, file string
	var outputErr, fileErr error
	if strings.Contains(job.Message, config.OutputPlaceholder) {
		output, outputErr = readOutput(job, result, stdout)
	}
	if strings.Contains(job.Message, config.FilePlaceholder) {
		file, fileErr = readExpectedFile(run)
	}
	// One pass, so that a placeholder in the job's own text stays text.
	fill := strings.NewReplacer(config.DatePlaceholder, dateOf(run, job), config.OutputPlaceholder, output, config.FilePlaceholder, file)
	text := strings.TrimSpace(fill.Replace(job.Message))
	if strings.ContainsRune(text, 0) {
		return content{err: errors.New("what its message quotes is not text")}
	}
	return content{secret.Mask(text, secrets...), errors.Join(outputErr, fileErr)}
}

func readOutput(job config.Job, result evidence.Result, stdout *subprocess.Tail) (string, error) {
	written, tooLong := stdout.Bytes(), stdout.Dropped() > 0
	if job.Expect.JSON && result.Whole != "" {
		written, tooLong = []byte(result.Whole), len(result.Whole) > maxContent
	}
	if tooLong {
		return "", errors.New("its output is longer than 256 KiB, the limit for a message")
	}
	return strings.TrimSpace(evidence.Text(written)), nil
}

func readExpectedFile(run record.Run) (string, error) {
	for _, e := range run.Evidence {
		if e.Kind == record.EvidenceFile {
			written, err := regular.ReadFile(e.Path, maxContent)
			if err != nil {
				return "", fmt.Errorf("its file cannot go into a message: %w", err)
			}
			return strings.TrimSpace(evidence.Text(written)), nil
		}
	}
	return "", errors.New("it has no expected file to quote")
}

// announces reports whether a finished run is announced. Whoever waits for a job's content is not sent its failures.
func announces(job config.Job, run record.Run) bool {
	if job.HasRecipients() || job.Message != "" {
		return job.Announce && run.Verdict == record.VerdictOK
	}
	return job.Announce && run.Verdict.Started() && run.RetryAt.IsZero()
}

// finalEntry returns a finished run together with the messages that announce it. quoted is for a job with a message.
func (o Order) finalEntry(run record.Run, quoted content) entry {
	e := entry{Run: run}
	e.Run.Delivery = record.DeliveryNone
	if o.Job.Message == "" {
		quoted = content{text: verdictText(run, !o.Job.HasRecipients())}
	}
	switch {
	case !announces(o.Job, run), run.DeliveryError != "":
		return entry{Run: run}
	case quoted.err != nil:
		e.Run.Delivery, e.Run.DeliveryError = record.DeliveryFailed, prose.OneLine(quoted.err.Error())
		return e
	case quoted.text == "":
		e.Run.Warning = "its message was empty, so nothing was sent"
		return e
	}
	e.Run.Delivery = record.DeliveryFailed // unless there is somebody to tell
	for _, m := range o.Addresses {
		m.Note = record.Note{ID: run.NoteID(), Kind: record.KindRun, Text: quoted.text, CreatedAt: run.EndedAt()}
		e.Run.Delivery, e.Messages = record.DeliveryPending, append(e.Messages, m)
	}
	return e
}

// verdictText is the announcement of a job with no message of its own. Only the owner has use for its paths.
func verdictText(r record.Run, withPaths bool) string {
	headline := fmt.Sprintf("%s: %s after %s (started %s).", r.Job, Outcome(r), prose.Duration(r.Duration()), prose.DateTime(r.StartedAt))
	lines := []string{headline, r.Detail, r.Warning, r.Result}
	for _, e := range r.Evidence {
		if withPaths && e.Met && e.Path != "" {
			lines = append(lines, "Output: "+e.Path)
		}
	}
	if withPaths && r.Log != "" {
		lines = append(lines, "Log: "+r.Log)
	}
	return prose.Lines(lines...)
}
