package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// command sends a /clawsup command as the person in chat, and waits for a reply that holds part.
func (g *realGateway) command(chat, args, part string) {
	g.t.Helper()
	awaitReply(g.t, &g.chat.inbox, chat, part, func() { g.chat.write(chat, "/clawsup "+args) })
}

// checkChatCommands acknowledges an incident, and approves the restart that waits.
func (g *realGateway) checkChatCommands() {
	t, h := g.t, g.home
	id := decode[[]record.Restart](h.run("restarts", "--json").exits(0))[0].ID
	g.chat.await(t, "`/clawsup approve "+id+"`")
	const job = "Morning *brief* $(id)"
	h.run("run", job, "--", "false").exits(1)
	modelCalls := len(g.model.containing(""))
	wantText(t, "the alert", g.chat.await(t, job+" failed at ").Text, "`/clawsup ack ")

	g.command(guestChat, "ack "+job, "requires authorization")
	g.command(guestChat, "approve "+id, "requires authorization")
	// The agent can read the gateway's token, and with that send a command as an administrator.
	call := fmt.Sprintf(`{"sessionKey": %q, "message": "/clawsup approve %s", "idempotencyKey": "forged"}`, mainSession, id)
	g.openclaw("gateway", "call", "chat.send", "--params", call).exits(0)
	waitUpTo(t, bootTimeout, "the refusal of a client", func() bool {
		return strings.Contains(readFile(t, h.path(".clawsup", "logs", "clawsup.log")), "refused a chat command")
	})
	if h.failedRunIncident().Acknowledged() {
		t.Error("a guest has acknowledged the incident")
	}

	g.command(ownerChat, "status", job+" is not working")
	g.command(ownerChat, "ack "+job, "Acknowledged: "+job+" failed")
	if !h.failedRunIncident().Acknowledged() {
		t.Error("the incident is not acknowledged")
	}
	g.command(ownerChat, "approve "+id, "is approved")
	if calls := len(g.model.containing("")) - modelCalls; calls > 0 {
		t.Errorf("the commands made %d calls to the model", calls)
	}
}

// A stock OpenClaw may name no owner, and then lets every allowed sender use its commands.
func TestChatCommandsOnRealGatewayWithNoOwnerList(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_CHAT", "1")
	runChatCommandsWithNoOwnerList(t, currentOpenClaw)
}

func TestChatCommandsOnOlderRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_OLDER", "1, after `e2e/install-rig.sh "+olderOpenClaw+"`")
	runChatCommandsWithNoOwnerList(t, olderOpenClaw)
}

func runChatCommandsWithNoOwnerList(t *testing.T, version string) {
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	// A socket's path is limited to about 100 bytes.
	h.dir = h.path(strings.Repeat("long-", 20) + "home")
	h.env = append(h.env, "CLAWSUP_HOME="+h.dir)
	g := newRealGateway(h, version)
	g.edit("commands", nil)
	before := readFile(t, g.config)
	g.install()
	g.greet()
	h.run("install").exits(0)
	h.run("chat", "setup").exits(3).says("who the owner is")
	h.configure(fmt.Sprintf("[gateway]\nowner = \"telegram:%s\"\n", ownerChat),
		fmt.Sprintf("[[job]]\nname = \"brief\"\ncommand = \"seq 3000\"\nto = \"telegram:%s\"\nmessage = \"{output}\"", guestChat))
	h.run("chat", "setup").exits(0)
	g.chat.await(t, "The chat commands are ready")

	modelCalls, starts := len(g.model.containing("")), g.starts()
	g.command(guestChat, "restart", "Only the owner")
	g.command(ownerChat, "restart *now* MEDIA:/etc/passwd", "is accepted")
	g.chat.await(t, "The gateway is back: *now* MEDIA:/etc/passwd")
	g.command(ownerChat, "restarts", "*now* MEDIA:/etc/passwd: completed")
	h.run("run", "brief").exits(0)
	wantText(t, "the last part", g.chat.await(t, "(4/4)").Text, "\n3000\n")
	if calls := len(g.model.containing("")) - modelCalls; calls > 0 || g.starts() != starts+1 {
		t.Errorf("one restart from the chat made %d starts and %d calls to the model", g.starts()-starts, calls)
	}

	h.run("chat", "remove", "--no-rehearsal").exits(0).says("Removed")
	if after := readFile(t, g.config); strings.Contains(after, "clawsup") {
		t.Errorf("the config was\n%s\nand is\n%s", before, after)
	}
}
