package filename

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestNamesGetSafeAndDistinctFiles(t *testing.T) {
	seen := map[string]string{}
	for _, name := range []string{
		"brief", "Brief", "a/b", "a_b", "a b", "..", ".", "", "../../etc/passwd", "-rf", "早报", "晚报", "a\x00",
		strings.Repeat("x", 300), strings.Repeat("x", 301),
	} {
		file := For(name)
		if !filepath.IsLocal(file) || strings.ContainsAny(file, "/.\x00") || len(file) > 100 || file[0] == '-' {
			t.Errorf("%q became %q", name, file)
		}
		if other, taken := seen[strings.ToLower(file)]; taken {
			t.Errorf("%q and %q share %q", name, other, file)
		}
		seen[strings.ToLower(file)] = name
	}
	if For("morning-brief") != "morning-brief" || For("caf\u00e9") != For("cafe\u0301") {
		t.Error("a plain name was changed, or two spellings of one letter differ")
	}
}
