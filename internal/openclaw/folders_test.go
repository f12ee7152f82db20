package openclaw_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestOnlyAPackageThatCanBePutBackIsUpdated(t *testing.T) {
	for root, want := range map[string]string{
		"lib/node_modules/openclaw":                                    "",
		"homebrew/lib/node_modules/openclaw":                           "",
		"homebrew/Cellar/openclaw/1/libexec/lib/node_modules/openclaw": "brew upgrade",
		"pnpm/global/5/.pnpm/openclaw@1/node_modules/openclaw":         "pnpm",
		"checkout": "git checkout",
		"app":      "pull a newer image",
	} {
		install, _ := locate(t, files{
			stockFile: "{}", "checkout/.git/HEAD": "", root + "/dist/index.js": "", root + "/package.json": `{"name": "openclaw"}`,
		}, launched("node ~/"+root+"/dist/index.js gateway"))
		folder, err := install.PackageFolder()
		if want != "" {
			wantErrorWith(t, err, want)
		} else if err != nil || !strings.HasSuffix(folder.Path, root) {
			t.Errorf("%s: got %+v and %v", root, folder, err)
		}
	}
}

func TestTheStateIsAllThatAReleaseMayMigrate(t *testing.T) {
	install, home := locate(t, files{
		stockFile: `{agents: {entries: {a: {agentDir: "~/elsewhere/a", workspace: "~/.openclaw/desk"},
			b: {agentDir: "~/.openclaw/state/b", workspace: "~/work"}}}}`,
		".openclaw/state/b/db": "", ".openclaw/desk/notes": "", ".openclaw/workspace-b/notes": "", ".openclaw/clawsup/db": "",
		".openclaw/tools/bin/openclaw": "", "elsewhere/a/db": "", "work/notes": "", "big-disk/agents/db": "",
	}, openclaw.Hints{Launch: launched("~/.openclaw/tools/bin/openclaw gateway").Launch})
	must(t, os.Symlink(home+"/big-disk/agents", home+"/.openclaw/agents"))
	must(t, os.Symlink(home+"/work", home+"/.openclaw/skills"))
	folders, err := install.StateFolders(home + "/.openclaw/clawsup")
	must(t, err)
	var got []string
	for _, f := range folders {
		got = append(got, fmt.Sprint(f.Name, " ", strings.TrimPrefix(f.Path, home), " ", f.Except))
	}
	equal(t, "the folders", got, []string{
		"state /.openclaw [workspace logs tmp media browser workspace-b clawsup desk tools]",
		"state-2 /big-disk/agents []",
		"state-3 /elsewhere/a []",
	})
}

func TestASessionStoreOutsideTheStateLeavesNoWayBack(t *testing.T) {
	_, err := withConfig(t, `{session: {store: "~/.openclaw/agents/{agentId}/sessions/sessions.json"}}`).StateFolders()
	must(t, err)
	_, err = withConfig(t, `{session: {store: "~/Documents/sessions.json"}}`).StateFolders()
	wantErrorWith(t, err, "session.store")
}
