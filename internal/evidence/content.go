package evidence

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"slices"
)

// blankBytes make up no content: white space, and the NULs that a crash or a preallocation leaves.
const blankBytes = " \t\r\n\v\f\x00"

// startOfContent returns a file's text from its first byte after offset that is not blank, up to a little more than an error can fill.
func startOfContent(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := contentOf(file, offset)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(content, 2*maxResultSize)
	for err == nil {
		var chunk []byte
		chunk, err = text.Peek(text.Size())
		blank := len(chunk) - len(bytes.TrimLeft(chunk, blankBytes))
		if blank == 0 && len(chunk) > 0 {
			return chunk, nil
		}
		if blank > 0 {
			_, err = text.Discard(blank)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return nil, err
}

// contentOf reads what a file holds from offset on. An archive counts by what is in it,
// since a pipeline that breaks still leaves a valid, empty one.
func contentOf(file *os.File, offset int64) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size() - offset
	raw := io.NewSectionReader(file, offset, size)
	start := make([]byte, 16)
	_, _ = raw.ReadAt(start, 0) // a shorter file leaves NULs
	switch is := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }; {
	case is("\x1f\x8b"):
		unpacked, err := gzip.NewReader(raw)
		if err != nil {
			return nil, err
		}
		return asUTF8(unpacked), nil
	case is("BZh"):
		return asUTF8(bzip2.NewReader(raw)), nil
	// The standard library cannot unpack these, but their empty forms have one size.
	case is("\xfd7zXZ\x00") && size <= 32, is("\x28\xb5\x2f\xfd") && size <= 13, is("PK") && isEmptyZip(raw):
		return bytes.NewReader(nil), nil
	}
	return asUTF8(raw), nil
}

func isEmptyZip(raw *io.SectionReader) bool {
	const largest = 64 << 10 // a longer list of names is not worth its memory
	if raw.Size() > largest {
		return false
	}
	archive, err := zip.NewReader(raw, raw.Size())
	return err == nil && !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.UncompressedSize64 > 0 })
}
