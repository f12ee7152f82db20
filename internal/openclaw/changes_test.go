package openclaw_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
)

func TestChangedKeysNamesNoValue(t *testing.T) {
	const before = `{gateway: {port: 1, auth: {token: "a"}}, list: [1, 2]}`
	for after, want := range map[string][]string{
		"\ufeff{\"list\":[1,2],\r\n\"gateway\":{auth:{token:'a'},port:1}}": nil,
		`{gateway: {port: 1, auth: {token: "b"}}, list: [1], x: {y: 1}}`:   {"gateway.auth.token", "list", "x.y"},
		`{list: [1, 2]}`: {"gateway.auth.token", "gateway.port"},
		`{`:              nil,
	} {
		equal(t, after, openclaw.ChangedKeys(mainOnly(before), mainOnly(after)), want)
	}
}

func TestChangesNameTheFileAndItsKeys(t *testing.T) {
	const channels, bot, agent, dotenv = ".openclaw/channels.json", ".openclaw/sub/bøt.json", ".openclaw/agent.json", ".openclaw/.env"
	for _, tt := range []struct {
		edits               files
		wantFiles, wantKeys string
	}{
		{files{bot: `{botToken: "b"}`}, "[{sub/bøt.json [channels.telegram.botToken]}]", "channels.telegram.botToken"},
		{files{bot: "\ufeff// mine\r\n{botToken: 'a'}\r\n"}, "[{sub/bøt.json []}]", ""},
		{files{bot: `{botToken: `}, "[{sub/bøt.json []}]", "channels.telegram.botToken"},
		{files{agent: `{id: "b"}`}, "[{agent.json [agents.list]}]", "agents.list"},
		{files{dotenv: "\ufeffKEY=b\r\nexport NEW='x'\r\nSAME=a\r\n"}, "[{.env [KEY NEW]}]", "env.KEY env.NEW"},
		{files{dotenv: "KEY=a\nSAME=a\nc2VjcmV0==\n"}, "[{.env []}]", ""},
		{files{dotenv: "KEY=a\nSAME=a\nB=\"two\nPRIVATE=x\nlines\"\nstray line!\n"}, "[{.env []}]", "env"},
		{files{channels: `{telegram: {botToken: "a"}}`},
			"[{channels.json [channels.telegram.$include channels.telegram.botToken]} {sub/bøt.json [channels.telegram.botToken]}]", ""},
	} {
		install, home := locate(t, files{
			stockFile: `{channels: {$include: "./channels.json"}, agents: {list: [{$include: "agent.json"}]}}`,
			channels:  `{telegram: {$include: "sub/bøt.json"}}`, bot: `{botToken: "a"}`, agent: `{id: "a"}`, dotenv: "KEY=a\nSAME=a\n",
		}, openclaw.Hints{})
		before := onDisk(install)
		write(t, home, tt.edits)
		got := strings.ReplaceAll(fmt.Sprint(openclaw.Changes(before, onDisk(install))), home+"/.openclaw/", "")
		equal(t, fmt.Sprint(tt.edits), got, tt.wantFiles)
		equal(t, fmt.Sprint(tt.edits), strings.Join(openclaw.ChangedKeys(before, onDisk(install)), " "), tt.wantKeys)
	}
}

func TestFilesThatIncludeEachOtherManyTimesAreRefused(t *testing.T) {
	many := `{$include: [` + strings.Repeat(`"openclaw.json",`, 30) + `]}`
	wantErrorWith(t, withConfig(t, many).ConfigErr, "nest more than 10 deep")
}
