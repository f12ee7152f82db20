package notify

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// ntfyLimit is in bytes. From 4096 on, the text becomes an attachment.
	ntfyLimit      = 4095
	ntfyDailyQuota = 42908
)

func postNtfy(ctx context.Context, c config.Notify, m record.Message) result {
	header := bearer(c.Token)
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Title", "clawsup: "+string(m.Kind))
	if m.Kind == record.KindAlert || m.Kind == record.KindApproval {
		header.Set("Priority", "4")
	}
	return post(ctx, c.URL.Reveal(), header, []byte(cut(prose.Printable(m.Text), ntfyLimit, utf8.RuneLen)), judgeNtfy)
}

func judgeNtfy(r reply) result {
	var said struct {
		ID   string
		Code int
	}
	if r.decode(&said) && r.ok() && said.ID != "" {
		return result{outcome: delivered, answer: "published as " + said.ID}
	}
	res := r.undelivered()
	if said.Code == ntfyDailyQuota {
		res.wait = max(res.wait, time.Hour)
	}
	return res
}
