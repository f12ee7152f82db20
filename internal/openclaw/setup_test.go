package openclaw_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

func TestWhatASetupCovers(t *testing.T) {
	const config = `{$include: "more.json", plugins: {load: {paths: ["~/mine"]}}, channels: {telegram: {tokenFile: "~/token"}}}`
	installed := files{
		stockFile: config, ".openclaw/more.json": `{ui: "${COLOR}"}`, ".openclaw/.env": "A=1", "token": "1:a",
		".openclaw/extensions/voice/index.js": "", "mine/openclaw.plugin.json": "{}",
		"bin/openclaw":     "#!/bin/sh\necho called >>\"$HOME/calls\"\nexec node \"$HOME/lib/openclaw.mjs\" \"$@\"\n",
		"lib/openclaw.mjs": "", "lib/package.json": `{"name": "openclaw", "version": "1"}`,
	}
	for name, tt := range map[string]struct {
		write             files
		env               string
		settings, program bool // whether each changes
	}{
		"nothing":                     {},
		"the same config again":       {write: files{stockFile: config}},
		"the gateway's state":         {write: files{".openclaw/state/openclaw.sqlite": "x", ".openclaw/workspace/notes.md": "x"}},
		"what a wrapper logs":         {write: files{"calls": "x"}},
		"an include":                  {write: files{".openclaw/more.json": "{}"}, settings: true},
		"a token in a file":           {write: files{"token": "1:b"}, settings: true},
		".env":                        {write: files{".openclaw/.env": "A=22"}, settings: true, program: true},
		"a variable that it uses":     {env: "COLOR=red", settings: true, program: true},
		"another variable":            {env: "LANG=C", program: true},
		"an installed plugin":         {write: files{".openclaw/extensions/voice/index.js": "throw 1"}, program: true},
		"a plugin by its path":        {write: files{"mine/openclaw.plugin.json": "{ }"}, program: true},
		"a new plugin":                {write: files{".openclaw/npm/projects/x/package.json": "{}"}, program: true},
		"the release behind a script": {write: files{"lib/package.json": `{"name": "openclaw", "version": "2"}`}, program: true},
	} {
		t.Run(name, func(t *testing.T) {
			home := account(t, installed)
			setup := func(env ...string) record.Setup {
				install, err := openclaw.Locate(openclaw.Hints{Env: append(env, "HOME="+home, "PATH="+home+"/bin")})
				must(t, err)
				setup, _ := install.Setup(configs.WithMain(layout{install}, []byte(config)))
				return setup
			}
			before := setup("LANG=en")
			for name, text := range tt.write {
				must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
				must(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
			}
			env := []string{"LANG=en"}
			if tt.env != "" {
				env = append(env, tt.env)
			}
			after := setup(env...)
			equal(t, "known, settings changed, program changed",
				[]bool{after.Program != "", after.Settings != before.Settings, after.Program != before.Program},
				[]bool{true, tt.settings, tt.program})
		})
	}
	t.Run("a release that cannot be seen", func(t *testing.T) {
		hidden := maps.Clone(installed)
		hidden["bin/openclaw"] = "#!/bin/sh\nexec npx openclaw@latest \"$@\"\n"
		install, _ := locate(t, hidden, openclaw.Hints{})
		setup, _ := install.Setup(configs.WithMain(layout{install}, []byte(config)))
		equal(t, "the program", setup.Program, "")
	})
}

func TestRecheckMakesOnlyTheChecksThatNeedNoValidator(t *testing.T) {
	for config, want := range map[string][]string{startable: nil, `{}`: {"gateway.mode"}} {
		install, _ := withValidator(t, config, "exit 1", openclaw.Hints{})
		got, err := install.Recheck(onDisk(install))
		must(t, err)
		equal(t, "objections", keys(got), want)
	}
}
