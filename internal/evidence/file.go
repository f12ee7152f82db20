package evidence

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clawsup/clawsup/internal/record"
)

// digestLimit is the size of the largest file that is read before a run. A larger one would delay the job.
const digestLimit = 32 << 20

// fileState is what the file system says of a file.
type fileState struct {
	regular            bool
	size               int64
	inode              uint64
	modified, accessed time.Time
	created            time.Time // zero where the file system does not keep it
}

// activity is what the kernel saw happen to a file during a run. The zero value knows nothing.
type activity struct {
	// written says that it was replaced, or emptied and filled.
	written bool
	// consumed says that it was written, and then moved away, or read and removed.
	consumed bool
	// complete says that nothing else can have happened unseen.
	complete bool
}

// markOutput notes what is at path. The mark has no Inode if there is no file.
func markOutput(path string) record.FileBaseline {
	state, err := statFile(path)
	if err != nil || !state.regular {
		return record.FileBaseline{Path: path}
	}
	return record.FileBaseline{
		Path: path, Size: state.size, Inode: state.inode, ModifiedAt: state.modified, BornAt: state.created,
		Digest: digestOf(path, state.size),
	}
}

// digestOf digests the first size bytes of a file. It is empty if they are too many, or cannot be read.
func digestOf(path string, size int64) string {
	if size > digestLimit {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, size)); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// judgeFile returns the finding of expect.file.
func (b *Baseline) judgeFile(path string, seen activity, end time.Time) Finding {
	const kind = record.EvidenceFile
	before, marked := b.outputs[path]
	now, err := statFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && seen.consumed:
		f := Met(kind, path, path+" was written, and was taken away before it could be looked at")
		f.Weak = true
		return f
	case errors.Is(err, fs.ErrNotExist):
		return noOutput(kind, path, path+" was not written")
	case err != nil:
		return noOutput(kind, path, err.Error())
	case !now.regular:
		return noOutput(kind, path, path+" is not a regular file")
	}
	if f, settled := b.judgeByTime(kind, path, marked, end); settled {
		return f
	}
	switch {
	case marked && rewritten(before, now, seen), !marked && !b.onlyTouched(now):
	case now.modified.Equal(before.ModifiedAt):
		return noOutput(kind, path, path+" was not written during this run")
	default:
		return noOutput(kind, path, path+" was only touched: nothing was written to it")
	}
	offset := appendedAt(before, now)
	content, err := startOfContent(path, offset)
	if len(content) == 0 && offset > 0 && (seen.written || before.Inode != now.inode) { // it was rewritten with more blank space
		offset = 0
		content, err = startOfContent(path, offset)
	}
	blank, holds := " is empty", " holds"
	if offset > 0 {
		blank, holds = " gained no content", " gained"
	}
	if err == nil && len(content) == 0 {
		return noOutput(kind, path, path+blank)
	}
	if why, isError := OnlyError(content, b.want.Patterns); isError {
		why.Detail = path + holds + " only an error: " + why.Detail
		return Unmet(kind, path, why)
	}
	return Met(kind, path, fmt.Sprintf("wrote %s (%s)", path, humanize.Bytes(uint64(now.size))))
}

// rewritten reports whether a file has been written since it was marked, even with the same bytes.
func rewritten(before record.FileBaseline, now fileState, seen activity) bool {
	switch {
	case before.Inode != now.inode, !before.BornAt.Equal(now.created), before.Size != now.size, seen.written:
		return true
	case before.Digest != digestOf(before.Path, now.size):
		return true
	case seen.complete && before.Digest != "":
		return false
	}
	// touch sets both times to one instant. A write leaves the time of access alone.
	return !now.modified.Equal(before.ModifiedAt) && !now.modified.Equal(now.accessed)
}

// onlyTouched reports whether a file of which nothing is known is older than the run, and bears the times that touch leaves.
func (b *Baseline) onlyTouched(now fileState) bool {
	return !now.created.IsZero() && now.created.Before(b.days[0].Add(-TimestampSlack)) && now.modified.Equal(now.accessed)
}

// appendedAt returns where a file's new bytes begin, if it has only been added to, and else 0.
func appendedAt(before record.FileBaseline, now fileState) int64 {
	if now.size > before.Size && before.Digest != "" && before.Digest == digestOf(before.Path, before.Size) {
		return before.Size
	}
	return 0
}
