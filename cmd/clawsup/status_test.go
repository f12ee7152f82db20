package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

func TestTheStatusGivesEachAbilityOneLine(t *testing.T) {
	now := time.Now()
	agent := record.AgentStatus{
		Hears:   record.Ability{State: record.AbilityOK, Detail: "telegram is connected", At: now},
		Thinks:  record.Ability{State: record.AbilityFailing, Detail: "HTTP 401:\n\x1b[2Jbad key", At: now.Add(-200 * time.Second)},
		Answers: record.Ability{State: record.AbilityUnknown, Detail: "no reply yet"},
	}
	for kind, want := range map[config.Kind]string{
		config.KindOpenClaw: "" +
			"Hears    ok, just now: telegram is connected\n" +
			"Thinks   failing, 3m ago: HTTP 401: \ufffd[2Jbad key\n" +
			"Answers  unknown: no reply yet\n",
		config.KindGeneric: "",
		config.KindNone:    "",
	} {
		a := &app{stdout: &strings.Builder{}}
		status := record.Status{Time: now, Gateway: record.GatewayStatus{Kind: string(kind)}, Agent: agent}
		if diff := cmp.Diff(want, formatTable(a.agentRows(status))); diff != "" {
			t.Errorf("%s: %s", kind, diff)
		}
	}
}
