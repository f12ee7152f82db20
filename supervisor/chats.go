package supervisor

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/restart"
)

// chatGateway is the gateway as the outbox uses it.
type chatGateway struct {
	daemon *daemon
	owner  string // gateway.owner of the config
}

// chats returns nil unless the gateway is of a kind that posts to chats.
func (d *daemon) chats(cfg *config.Config) notify.Gateway {
	if cfg.Gateway.Kind != config.KindOpenClaw {
		return nil
	}
	return chatGateway{d, cfg.Gateway.Owner}
}

// install reads the gateway's config as it is now. A broken edit is just when
// the owner must be told, so then the newest good copy stands in.
func (c chatGateway) install() openclaw.Install {
	g := c.daemon.gateway.get().Gateway
	if g == nil || g.Config.Kind != config.KindOpenClaw {
		return openclaw.Install{}
	}
	good, _ := filepath.Glob(filepath.Join(c.daemon.Home.Configs(), "good-*")) // the pattern is sound
	slices.SortFunc(good, func(a, b string) int { return regular.StampOf(b).Modified.Compare(regular.StampOf(a).Modified) })
	for _, file := range slices.Concat([]string{g.ConfigFile()}, good, []string{g.Install.LastGoodFile}) {
		if data, err := regular.ReadFile(file, restart.MaxConfig); err == nil {
			if install := g.Install.WithConfig(data); install.Unread == nil {
				return install
			}
		}
	}
	return g.Install
}

func (c chatGateway) Owner() record.Chat {
	if owner, err := openclaw.ParseOwner(c.owner); err == nil {
		return owner
	}
	return c.install().Owner
}

func (c chatGateway) OwnerBot() (config.Notify, bool) {
	owner, bot := c.Owner(), c.install().Telegram
	channel := config.Notify{
		Name:   "the gateway's bot",
		Kind:   config.NotifyTelegram,
		URL:    secret.Value(bot.APIRoot),
		Token:  bot.Token,
		ChatID: strings.TrimPrefix(owner.To, "telegram:"),
	}
	return channel, owner.Channel == string(config.NotifyTelegram) && bot.Token != ""
}

func (c chatGateway) Dial(ctx context.Context) (notify.Conn, error) {
	client, err := c.daemon.dial(ctx)
	if err != nil {
		return nil, err
	}
	return chatConn{client, c.daemon}, nil
}

type chatConn struct {
	*openclaw.Client
	daemon *daemon
}

func (c chatConn) Send(ctx context.Context, chat record.Chat, id, text string) error {
	return c.explain(ctx, c.Client.Send(ctx, chat, id, text))
}

func (c chatConn) SendMarkdown(ctx context.Context, chat record.Chat, id, text string) error {
	return c.explain(ctx, c.Client.SendMarkdown(ctx, chat, id, text))
}

func (c chatConn) Sent(ctx context.Context, chat record.Chat, id string) (bool, error) {
	sent, err := c.Client.Sent(ctx, chat, id)
	return sent, c.explain(ctx, err)
}

// explain sorts an error for the outbox. Whatever a gateway says while it starts or stops is no fault of the chat.
func (c chatConn) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	switch g := c.daemon.gateway.get().Gateway; {
	case g == nil || !g.Probe(context.WithoutCancel(ctx)).Answer.Serving():
		return sortedError{err, notify.ErrAway}
	case errors.Is(err, openclaw.ErrQueued):
		return sortedError{err, notify.ErrQueued}
	case errors.Is(err, openclaw.ErrRefused):
		return sortedError{err, notify.ErrRefused}
	}
	return err
}

// sortedError keeps an error's words, and matches its kind.
type sortedError struct {
	error
	kind error
}

func (e sortedError) Unwrap() error { return e.kind }
