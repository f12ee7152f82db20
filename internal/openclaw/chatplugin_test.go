package openclaw_test

import (
	"os"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

func TestThePluginGoesInAndOutAndLeavesTheOwnersText(t *testing.T) {
	for name, before := range map[string]string{
		"empty":            "{}",
		"JSON":             "{\n  \"plugins\": {\n    \"allow\": [\n      \"telegram\"\n    ]\n  },\n  \"a\": 1\n}\n",
		"BOM and CRLF":     "\ufeff{\r\n\tplugins: {\r\n\t\tallow: ['telegram'],\r\n\t},\r\n}\r\n",
		"comments":         "// mine\n{\n  gateway: {url: 'http://a//b'}, // why\n  /* 工具 */ 'x': [1, {y: 2}] // last\n}\n",
		"other plugins":    `{plugins: {load: {paths: ["/a", "/b"]}, entries: {a: {enabled: true}}}}`,
		"an empty list":    `{plugins: {allow: []}}`,
		"a brace as value": `{a: "}", b: ',', plugins: {slots: {memory: "none"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			install, _ := withValidator(t, before, "", openclaw.Hints{})
			with, err := install.ConfigWithChatPlugin()
			must(t, err)
			must(t, os.WriteFile(install.ConfigFile, with, 0o600))
			install = install.WithMain(with)
			if !install.HasChatPlugin() || strings.Count(string(with), `"clawsup"`) != 1+strings.Count(before, "telegram") {
				t.Errorf("with the plugin it is\n%s", with)
			}
			again, err := install.ConfigWithChatPlugin()
			must(t, err)
			equal(t, "set up twice", string(again), string(with))
			without, err := install.ConfigWithoutChatPlugin()
			must(t, err)
			equal(t, "removed again", string(without), before)
		})
	}
}

func TestThePluginIsRefusedWhereItCouldNotLoad(t *testing.T) {
	for config, want := range map[string]string{
		`{plugins: {enabled: false}}`:    "keeps the plugin from loading",
		`{plugins: {deny: ["clawsup"]}}`: "keeps the plugin from loading",
		`{plugins: "none"}`:              "are objects",
		`{plugins: [1]}`:                 "are objects",
		`{plugins: `:                     "fix the gateway's config first",
	} {
		install, _ := withValidator(t, config, "", openclaw.Hints{})
		if _, err := install.ConfigWithChatPlugin(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}

func TestIsSender(t *testing.T) {
	for _, tt := range []struct {
		owner, channel, sender string
		want                   bool
	}{
		{"telegram:4242", "telegram", "4242", true},
		{"slack:U0AB", "slack", "u0ab", true},
		{"discord:user:77", "discord", "77", true},
		{"telegram:4242", "telegram", "42420", false},
		{"telegram:4242", "webchat", "4242", false},
		{"discord:channel:77", "discord", "77", false},
	} {
		owner, err := openclaw.ParseOwner(tt.owner)
		must(t, err)
		equal(t, tt.owner+" as "+tt.sender, openclaw.IsSender(owner, tt.channel, tt.sender), tt.want)
	}
	equal(t, "nobody", openclaw.IsSender(record.Chat{}, "", ""), false)
}
