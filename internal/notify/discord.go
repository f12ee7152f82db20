package notify

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const discordLimit = 2000

func postDiscord(ctx context.Context, c config.Notify, m record.Message) result {
	target, err := url.Parse(c.URL.Reveal())
	if err != nil {
		return result{outcome: refused, answer: "the URL is malformed"}
	}
	// Without this the answer is 204 whether or not the message was saved.
	query := target.Query()
	query.Set("wait", "true")
	target.RawQuery = query.Encode()

	var body struct {
		Content  string `json:"content"`
		Mentions struct {
			Parse []string `json:"parse"`
		} `json:"allowed_mentions"`
	}
	body.Content, body.Mentions.Parse = codeBlock(prose.Printable(m.Text)), []string{}
	return postJSON(ctx, target.String(), http.Header{}, body, judgeDiscord)
}

// codeBlock is the only way to turn Discord's Markdown off.
func codeBlock(text string) string {
	const opening, closing = "```\n", "\n```"
	text = strings.ReplaceAll(text, "``", "`"+invisible+"`"+invisible)
	return opening + cut(text, discordLimit-len(opening+closing), utf16Units) + closing
}

func judgeDiscord(r reply) result {
	var said struct {
		ID         string
		RetryAfter float64 `json:"retry_after"`
	}
	res := r.undelivered()
	if r.decode(&said) && r.ok() && said.ID != "" {
		res = result{outcome: delivered, answer: "saved as message " + said.ID}
	}
	res.wait = max(res.wait, waitOf(said.RetryAfter))
	if r.header.Get("X-RateLimit-Remaining") == "0" {
		res.wait = max(res.wait, r.headerSeconds("X-RateLimit-Reset-After"))
	}
	return res
}
