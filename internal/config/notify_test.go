package config

import (
	"strings"
	"testing"
)

func TestChannelsAsPeopleWriteThem(t *testing.T) {
	channels := parse(t, `notify = [
		{kind = "Telegram", token = "1:a", chat_id = -100},
		{name = "手机", kind = "telegram", token = " 1:a ", chat_id = "telegram:4242"},
		{kind = "gateway", to = "Discord:channel:9"},
		{kind = "command", command = "mail me"},
		{kind = "feishu", url = "http://127.0.0.1:1/hook", secret_env = "CLAWSUP_UNSET"},
	]`).Notify
	if c := channels[0]; c.Name != "telegram" || c.ChatID != "-100" || c.SecretUnreadable {
		t.Errorf("got %+v", c)
	}
	if c := channels[1]; c.ChatID != "4242" || c.Token != "1:a" {
		t.Errorf("got %+v", c)
	}
	if place := channels[2].Chat().Place(); place != "discord:channel:9" {
		t.Errorf("got %s", place)
	}
	if !channels[4].SecretUnreadable {
		t.Error("a channel without its secret is usable")
	}
}

func TestBadChannelIsNamed(t *testing.T) {
	for keys, want := range map[string]string{
		"kind = 'sms'":                                                 "webhook",
		"kind = 'slack'":                                               "needs url",
		"kind = 'slack'\nurl = 'hooks/s3cr3t'":                         "not a web address",
		"kind = 'slack'\nurl = 'http://h/a'\nsecret = 'x'":             "means nothing",
		"kind = 'ntfy'\nurl = 'http://h/'":                             "no topic",
		"kind = 'telegram'\nchat_id = 1":                               "token and chat_id",
		"kind = 'telegram'\ntoken = '1:a'\nchat_id = 'me'":             "4242",
		"kind = 'telegram'\ntoken = '1:a'\nchat_id = 1.5":              "4242",
		"kind = 'telegram'\ntoken = 's3cr3t/'\nchat_id = 1":            "token alone",
		"kind = 'command'":                                             "needs command",
		"kind = 'gateway'\nto = '4242'":                                "telegram:4242",
		"kind = 'gateway'\n[gateway]\nkind = 'none'":                   "only an OpenClaw",
		"kind = 'gateway'\n[[notify]]\nname = 'ops'\nkind = 'gateway'": "twice",
	} {
		text := "[[notify]]\nname = 'ops'\n" + keys
		refuses(t, text, `notify "ops"`, want)
		if _, err := Parse("config.toml", []byte(text)); err != nil && strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("leaked: %v", err)
		}
	}
	refuses(t, "[[notify]]\nname = 'gateway'\nkind = 'command'\ncommand = 'true'", "line 2", "choose another")
}

func TestChannelNameIsOneLineOfAnyScript(t *testing.T) {
	named := func(name string) string {
		return "[[notify]]\nname = \"" + name + "\"\nkind = 'command'\ncommand = 'true'"
	}
	// Emoji and Persian are written with joiners, which cannot be seen.
	for _, name := range []string{"on call 👩\u200d🔧", "پیام\u200cها", strings.Repeat("手", 64)} {
		if got := parse(t, named(name)).Notify[0].Name; got != name {
			t.Errorf("got %q, want %q", got, name)
		}
	}
	for _, name := range []string{`two\nlines`, `red\u001b[31m`, `back\u202ewards`, strings.Repeat("手", 65)} {
		refuses(t, named(name), "line 2", "one line of at most 64")
	}
}
