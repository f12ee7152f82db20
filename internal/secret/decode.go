package secret

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// decoded is a text with one layer of escapes undone.
type decoded struct {
	text string
	// origins has, for each byte of text, the part of the encoded text that it came from.
	origins []struct{ start, end int32 }
}

// source returns the part of the encoded text that s came from.
func (d decoded) source(s span) span {
	return span{int(d.origins[s.start].start), int(d.origins[s.end-1].end)}
}

// decode undoes the escapes of JSON and of URLs, and drops the terminal escapes that an earlier decoding has brought out.
func decode(text string) (d decoded, changed bool) {
	if !strings.ContainsAny(text, `\%`) && !hasTerminalEscapes(text) {
		return d, false
	}
	out := make([]byte, 0, len(text))
	d.origins = make([]struct{ start, end int32 }, len(text)) // no escape is shorter than its meaning
	for at := 0; at < len(text); {
		meaning, length := decodeFirst(text[at:])
		for i := range len(meaning) {
			d.origins[len(out)+i].start, d.origins[len(out)+i].end = int32(at), int32(at+length)
		}
		out = append(out, meaning...)
		at += length
	}
	d.text = string(out)
	return d, len(out) < len(text)
}

// decodeFirst reads the escape, or else the byte, that text begins with.
func decodeFirst(text string) (meaning string, length int) {
	if length := terminalEscapeLength(text); length > 0 {
		return "", length
	}
	if text[0] != '%' && text[0] != '\\' || len(text) == 1 {
		return text[:1], 1
	}
	for _, prefix := range []string{"%", `\x`} {
		if code, ok := hexAfter(text, prefix, 2); ok {
			return string([]byte{byte(code)}), len(prefix) + 2
		}
	}
	if code, ok := hexAfter(text, `\u`, 4); ok {
		second, _ := hexAfter(text[6:], `\u`, 4) // 0, which pairs with nothing, if there is none
		if pair := utf16.DecodeRune(code, second); pair != unicode.ReplacementChar {
			return string(pair), 12
		}
		return string(code), 6
	}
	const letters, meanings = `nrt"'/\`, "\n\r\t\"'/\\"
	if i := strings.IndexByte(letters, text[1]); i >= 0 && text[0] == '\\' {
		return meanings[i : i+1], 2
	}
	return text[:1], 1
}

func hexAfter(text, prefix string, digits int) (rune, bool) {
	rest, ok := strings.CutPrefix(text, prefix)
	if !ok || len(rest) < digits {
		return 0, false
	}
	code, err := strconv.ParseUint(rest[:digits], 16, 16)
	return rune(code), err == nil
}
