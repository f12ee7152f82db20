package jobs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// outputSize is how much of the end of a stream is kept, to say why a run failed.
const outputSize = 256 << 10

// output captures what a job prints.
type output struct {
	// streams are stdout and stderr, or one for both.
	streams        []*stream
	stdout, stderr *subprocess.Tail
	// result has more of stdout, if that must end in JSON.
	result *subprocess.Tail
	// search is set if stdout must match expect.contains.
	search *search
}

// capture prepares the job's streams. They go to the log, and to the wrapper's own.
func (w *Wrapper) capture(job config.Job, log io.Writer) (*output, error) {
	o := &output{stdout: subprocess.NewTail(outputSize), stderr: subprocess.NewTail(outputSize)}
	captured := io.MultiWriter(log, o.stdout)
	if job.Expect.JSON {
		o.result = subprocess.NewTail(evidence.ResultSize)
		captured = io.MultiWriter(captured, o.result)
	}
	if job.Expect.Contains != "" && job.Expect.File == "" {
		o.search = startSearch(job.Expect.Contains)
		captured = io.MultiWriter(captured, o.search)
	}
	first, err := newStream(captured, w.Stdout)
	if err != nil {
		return o, err
	}
	o.streams = append(o.streams, first)
	// Under 2>&1 only one pipe keeps the lines in order. Two are needed where stdout has a meaning of its own.
	if !job.Expect.JSON && !job.Announce && o.search == nil && os.SameFile(infoOf(w.Stdout), infoOf(w.Stderr)) {
		return o, nil
	}
	second, err := newStream(io.MultiWriter(log, o.stderr), w.Stderr)
	if err == nil {
		o.streams = append(o.streams, second)
	}
	return o, err
}

// feedsPipeline reports whether the job has printed to a pipe, which has taken all that will come.
func (o *output) feedsPipeline() bool {
	s := o.streams[0]
	return loop.Ready(s.forwarded) && !s.open && len(o.stdout.Bytes()) > 0 && modeOf(s.dest)&fs.ModeNamedPipe != 0
}

// flush waits until the readers have taken all, for as long as they like unless
// the job was cut short or stop comes. It then leaves the streams to the processes that the job left running.
func (o *output) flush(cutShort bool, stop <-chan os.Signal) (err error) {
	for _, s := range o.streams {
		var timeout <-chan time.Time
		if cutShort {
			timeout = time.After(drainTime)
		}
		select {
		case <-s.forwarded:
		case <-timeout:
		case <-stop:
			cutShort = true
		}
		err = errors.Join(err, s.detach())
	}
	return err
}

// search looks for a pattern in all that is written to it, however long that is.
type search struct {
	text    *io.PipeWriter
	matched chan bool
}

func startSearch(expr string) *search {
	text, writer := io.Pipe()
	s := &search{text: writer, matched: make(chan bool, 1)}
	go func() {
		s.matched <- evidence.Matches(expr, text)
		text.Close()
	}()
	return s
}

func (s *search) Write(p []byte) (int, error) {
	_, _ = s.text.Write(p) // it fails once the match is found
	return len(p), nil
}

// end reports whether there was a match.
func (s *search) end() bool {
	s.text.Close()
	return <-s.matched
}
