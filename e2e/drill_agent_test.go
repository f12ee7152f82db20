package e2e

import (
	"net/http"

	"github.com/clawsup/clawsup/internal/standin"
)

// openWatchingAgent opens a site whose agent's signals are read often, with any more keys of [watch].
func (s *site) openWatchingAgent(watch string) {
	s.open("child", `poll_interval = "100ms"`, "[watch]\n"+watch)
}

// badTurn is a message to the agent while a fault is in force. Its twin is the same message under twin.
func badTurn(name, alert string, quick bool, fault, twin standin.Faults) drillRow {
	return drillRow{
		name: name, alert: alert, quick: quick,
		open: func(s *site) { s.openWatchingAgent(`stuck_after = "3s"`) },
		inject: func(s *site, faulty bool) {
			s.misbehave(either(faulty, fault, twin))
			s.chat.write(ownerChat, "are you there?")
		},
		mend: func(s *site) {
			s.clearFaults()
			must(s.t, s.dir.ResubmitLost())
			s.chat.write(ownerChat, "and now?")
		},
		check: func(s *site, _ bool) {
			s.clearFaults()
			s.wantBoots(1)
		},
	}
}

func agentDrills() []drillRow {
	var none standin.Faults
	return []drillRow{
		badTurn("model's key revoked", "turns_failing", true, standin.Faults{RevokedKey: true}, none),
		badTurn("model out of credit", "no credit", false, standin.Faults{ModelStatus: http.StatusPaymentRequired}, none),
		badTurn("model retired", "unknown to its provider", false, standin.Faults{ModelStatus: http.StatusNotFound}, none),
		badTurn("conversation hung", "conversation_stuck", true, standin.Faults{HungModel: true}, standin.Faults{KeepWorking: true}),
		badTurn("turn retried for ever", "conversation_stuck", false, standin.Faults{ModelStatus: http.StatusTooManyRequests}, none),
		badTurn("inbound message lost", "inbound_lost", true, standin.Faults{LoseInbound: true}, none),
		badTurn("reply refused by the chat", "replies_failing", true, standin.Faults{RefuseSend: true}, none),
		badTurn("bot token revoked", "channel_down", false, standin.Faults{RevokedBotToken: true}, none),
		{
			name: "model overloaded again and again", alert: "overloaded", quick: true,
			open: func(s *site) { s.openWatchingAgent("") },
			inject: func(s *site, faulty bool) {
				for range either(faulty, 2, 1) {
					s.chat.write(ownerChat, "@@fail:503@@")
				}
			},
			mend: func(s *site) { s.chat.write(ownerChat, "and now?") },
		},
	}
}
