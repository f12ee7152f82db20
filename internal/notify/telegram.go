package notify

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	telegramAPI   = "https://api.telegram.org"
	telegramLimit = 4096
)

// postTelegram only ever sends, so it can share a bot with the gateway, which polls it.
func postTelegram(ctx context.Context, c config.Notify, m record.Message) result {
	var body struct {
		Chat    string `json:"chat_id"`
		Text    string `json:"text"` // with no parse_mode it stays text
		Preview struct {
			Disabled bool `json:"is_disabled"`
		} `json:"link_preview_options"`
	}
	body.Chat, body.Text, body.Preview.Disabled = c.ChatID, cut(prose.Printable(m.Text), telegramLimit, utf16Units), true
	root := strings.TrimSuffix(cmp.Or(c.URL.Reveal(), telegramAPI), "/")
	return postJSON(ctx, root+"/bot"+c.Token.Reveal()+"/sendMessage", http.Header{}, body, judgeTelegram)
}

func judgeTelegram(r reply) result {
	var said struct {
		OK         *bool
		ErrorCode  int `json:"error_code"`
		Parameters struct {
			RetryAfter float64 `json:"retry_after"`
			MovedTo    int64   `json:"migrate_to_chat_id"`
		}
	}
	switch {
	case !r.decode(&said) || said.OK == nil:
		return r.undelivered()
	case *said.OK:
		return result{outcome: delivered, answer: "ok"}
	case said.Parameters.MovedTo != 0:
		return result{outcome: refused, answer: fmt.Sprintf("the group has moved: set chat_id = %d", said.Parameters.MovedTo)}
	}
	res := r.as(outcomeOfStatus(cmp.Or(said.ErrorCode, r.status)))
	res.wait = max(res.wait, waitOf(said.Parameters.RetryAfter))
	return res
}
