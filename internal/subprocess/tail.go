package subprocess

import "bytes"

// Tail keeps the end of what is written to it, in at most twice its limit.
type Tail struct {
	limit int
	buf   []byte
	total int64
}

// NewTail returns a tail of limit bytes.
func NewTail(limit int) *Tail { return &Tail{limit: limit} }

func (t *Tail) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	keep := p[max(0, len(p)-t.limit):]
	if len(t.buf)+len(keep) > 2*t.limit {
		t.buf = t.buf[:copy(t.buf, t.Bytes())]
	}
	t.buf = append(t.buf, keep...)
	return len(p), nil
}

// Bytes returns all that is kept. It is valid until the next Write.
func (t *Tail) Bytes() []byte { return t.buf[max(0, len(t.buf)-t.limit):] }

// Dropped is how many bytes came before those that are kept.
func (t *Tail) Dropped() int64 { return max(0, t.total-int64(t.limit)) }

// WholeLines is Bytes without a line that has lost its start. Such a line could
// begin with the second half of a secret, which no mask would recognise.
func (t *Tail) WholeLines() []byte {
	if t.Dropped() == 0 {
		return t.Bytes()
	}
	end := bytes.IndexAny(t.Bytes(), "\r\n")
	if end < 0 {
		return nil
	}
	return t.Bytes()[end+1:]
}
