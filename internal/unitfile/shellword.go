package unitfile

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// ExpandWord returns the value of a shell word made only of text, quotes and
// variables. It is false for any other word, which only running could tell.
// lookup is told whether the word has a default for the variable.
func ExpandWord(word *syntax.Word, lookup func(name string, hasDefault bool) string) (string, bool) {
	if word == nil {
		return "", true
	}
	defaults := map[string]bool{}
	if !plainParts(word.Parts, defaults) {
		return "", false
	}
	size := 0
	cfg := &expand.Config{Env: expand.FuncEnviron(func(name string) string {
		if size > MaxSize {
			return ""
		}
		value := lookup(name, defaults[name])
		size += len(value)
		return value
	})}
	value, err := expand.Literal(cfg, &syntax.Word{Parts: quoteEscapes(word.Parts)})
	return value, err == nil && size <= MaxSize
}

// quoteEscapes turns each unquoted \x into 'x', because expand.Literal would keep the backslash.
func quoteEscapes(parts []syntax.WordPart) []syntax.WordPart {
	var out []syntax.WordPart
	for _, part := range parts {
		for lit, ok := part.(*syntax.Lit); ok; lit, ok = part.(*syntax.Lit) {
			before, after, _ := strings.Cut(lit.Value, `\`)
			if after == "" {
				break
			}
			out = append(out, &syntax.Lit{Value: before}, &syntax.SglQuoted{Value: after[:1]})
			part = &syntax.Lit{Value: after[1:]}
		}
		out = append(out, part)
	}
	return out
}

// plainParts reports whether parts can be expanded, and notes the variables that have a default.
func plainParts(parts []syntax.WordPart, defaults map[string]bool) bool {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
		case *syntax.DblQuoted:
			if !plainParts(p.Parts, defaults) {
				return false
			}
		case *syntax.ParamExp:
			if p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil {
				return false
			}
			if p.Exp == nil {
				continue
			}
			if p.Exp.Op != syntax.DefaultUnset && p.Exp.Op != syntax.DefaultUnsetOrNull || p.Exp.Word != nil && !plainParts(p.Exp.Word.Parts, defaults) {
				return false
			}
			defaults[p.Param.Value] = true
		default:
			return false
		}
	}
	return true
}
