package openclaw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

const (
	telegram        = "telegram"
	telegramAPIRoot = "https://api.telegram.org"
)

var channelName = pattern.New(`^[a-z][a-z0-9_-]*$`)

// ParseOwner reads a chat written as "telegram:4242".
func ParseOwner(text string) (record.Chat, error) {
	channel, to, _ := strings.Cut(text, ":")
	channel, to = strings.ToLower(strings.TrimSpace(channel)), strings.TrimSpace(to)
	if !channelName().MatchString(channel) || to == "" || to == "*" {
		return record.Chat{}, fmt.Errorf(`cannot read the owner %q: write a channel and an id, such as "telegram:4242"`, text)
	}
	if channel == "tg" {
		channel = telegram
	}
	return directChat(channel, to), nil
}

// directChat addresses someone by their sender id.
func directChat(channel, id string) record.Chat {
	// On these channels a bare id means a room.
	if (channel == "discord" || channel == "slack") && !strings.Contains(id, ":") {
		id = "user:" + id
	}
	return record.Chat{Channel: channel, To: id}
}

// Owners returns those of commands.ownerAllowFrom, or else the only allowed sender. The first is the one who gets alerts.
func (i Install) Owners() []record.Chat {
	if i.local == nil {
		return nil
	}
	return i.local.owners()
}

func (l *localSetup) owner() record.Chat { return append(l.owners(), record.Chat{})[0] }

func (l *localSetup) owners() (named []record.Chat) {
	channels := l.channels()
	for _, entry := range l.config.at("commands", "ownerAllowFrom").list() {
		text := l.expand(entry.text())
		if !strings.Contains(text, ":") && len(channels) == 1 {
			text = channels[0] + ":" + text
		}
		if chat, err := ParseOwner(text); err == nil {
			named = append(named, chat)
		}
	}
	if named != nil {
		return named
	}
	var allowed []record.Chat
	for _, channel := range channels {
		allowed = append(allowed, l.allowedSenders(channel)...)
	}
	allowed = slices.CompactFunc(allowed, func(a, b record.Chat) bool { return a.Channel == b.Channel && a.To == b.To })
	if len(allowed) != 1 || strings.HasSuffix(allowed[0].To, "*") || strings.Contains(allowed[0].To, "accessGroup:") {
		return nil
	}
	return allowed
}

// IsSender reports whether the sender of a message on a channel is the person whose own chat this is.
func IsSender(chat record.Chat, channel, sender string) bool {
	bare := func(id string) string {
		return strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(id), chat.Channel+":"), "user:")
	}
	return sender != "" && chat.Channel == channel && bare(chat.To) == bare(sender)
}

// channels returns the names of the channels that are turned on.
func (l *localSetup) channels() []string {
	return slices.DeleteFunc(l.config.at("channels").keys(), func(name string) bool {
		return name == "defaults" || name == "modelByChannel" || l.config.at("channels", name, "enabled").is(false)
	})
}

func (l *localSetup) allowedSenders(channel string) []record.Chat {
	var chats []record.Chat
	add := func(account string, settings tree) {
		for _, entry := range slices.Concat(settings.at("allowFrom").list(), settings.at("dm", "allowFrom").list()) {
			id := strings.TrimPrefix(strings.TrimPrefix(l.expand(entry.text()), channel+":"), "tg:")
			chat := directChat(channel, id)
			chat.Account = account
			chats = append(chats, chat)
		}
	}
	settings := l.config.at("channels", channel)
	add("", settings)
	for _, account := range settings.at("accounts").keys() {
		if !settings.at("accounts", account, "enabled").is(false) {
			add(account, settings.at("accounts", account))
		}
	}
	return chats
}

// telegramBot returns the bot of the default account, or else of the first that has one.
func (l *localSetup) telegramBot() TelegramBot {
	channel := l.config.at("channels", telegram)
	if channel.at("enabled").is(false) {
		return TelegramBot{}
	}
	accounts := channel.at("accounts")
	candidates := []tree{accounts.at(cmp.Or(channel.at("defaultAccount").text(), "default")), channel}
	for _, name := range accounts.keys() {
		candidates = append(candidates, accounts.at(name))
	}
	bot := func(token string, account tree) TelegramBot {
		root := l.expand(cmp.Or(account.at("apiRoot").text(), channel.at("apiRoot").text(), telegramAPIRoot))
		return TelegramBot{Token: secret.Value(token), APIRoot: strings.TrimRight(root, "/")}
	}
	for _, account := range candidates {
		token := cmp.Or(l.readSecret(l.expand(account.at("tokenFile").text())), l.resolve(account.at("botToken")))
		if token != "" && !account.at("enabled").is(false) {
			return bot(token, account)
		}
	}
	if token := l.env.get("TELEGRAM_BOT_TOKEN"); token != "" && channel.object() != nil {
		return bot(token, channel)
	}
	return TelegramBot{}
}
