package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
)

// awaitReply calls send, and returns the first message to chat after that which holds part.
func awaitReply(t testing.TB, in *inbox, chat, part string, send func()) (reply string) {
	t.Helper()
	earlier := len(in.containing(""))
	send()
	waitFor(t, fmt.Sprintf("a reply with %q", part), func() bool {
		later := in.containing("")[earlier:]
		n := slices.IndexFunc(later, func(r received) bool { return r.To == chat && strings.Contains(r.Text, part) })
		if n >= 0 {
			reply = later[n].Text
		}
		return n >= 0
	})
	return reply
}

// command sends a /clawsup command as the person in chat, and returns the reply, which holds part.
func (s *site) command(chat, args, part string) string {
	s.t.Helper()
	return awaitReply(s.t, s.chat.inbox, chat, part, func() { s.chat.write(chat, "/clawsup "+args) })
}

// failedRunIncident waits for an open run_failed.
func (h *home) failedRunIncident() (found record.Incident) {
	h.t.Helper()
	waitFor(h.t, "the incident", func() bool {
		open := decode[[]record.Incident](h.run("incidents", "--json").exits(0))
		n := slices.IndexFunc(open, func(i record.Incident) bool { return i.Code == "run_failed" })
		if n >= 0 {
			found = open[n]
		}
		return n >= 0
	})
	return found
}

func TestTheOwnerRunsItFromTheChat(t *testing.T) {
	s := openSite(t, "child", "[restart]\nrequire_approval = true\nrehearse = false\nbudget = 20")
	h, before := s.home, readFile(t, s.config)
	h.run("chat", "remove").exits(0).says("nothing to remove")
	skill := h.path(".openclaw", "skills", "clawsup", "SKILL.md")
	writeFile(t, skill, "---\nname: clawsup\n---\n")
	h.withProgramAt(h.path("bin", "clawsup")).run("chat", "setup").exits(0).says("set up")
	wantText(t, "the skill, which must not take /clawsup for itself", readFile(t, skill), "user-invocable: false")
	s.chat.await(t, "The chat commands are ready")
	if again := decode[struct{ Restart *record.Restart }](h.run("chat", "setup", "--json").exits(0)); again.Restart != nil {
		t.Error("a second set-up restarted the gateway")
	}
	s.awaitWorkingAgent()
	modelCalls := len(s.model.containing(""))

	h.run("run", "Morning brief", "--", "sh", "-c", "exec >&2; echo dialling; echo no network; exit 1").exits(1)
	id := h.failedRunIncident().ID
	wantText(t, "the alert", s.hook.await(t, "run_failed").Text, "Next: Send `/clawsup runs 'Morning brief'`", "`/clawsup ack "+id+"`")
	runs := s.command(ownerChat, "runs ‘morning Brief’", "Morning brief: failed. It exited 1: no network")
	wantText(t, "the runs", runs, "printed last:\ndialling\nno network")
	s.command(ownerChat, "undo", "takes these chat commands away too")
	s.command(ownerChat, "Status", "Morning brief is not working")
	s.command(ownerChat, "incidents", "id "+id)
	s.command(ownerChat, "ack $(touch pwned); x", "No open problem has the id or the job \"$(touch pwned); x\"")
	s.command(ownerChat, "ack "+id+" --for soon", "is not a duration")
	s.command(ownerChat, "ack Morning brief 5m", "You will hear of it again at ")
	s.command(ownerChat, "ack "+strings.ToUpper(id)+" —for 2h", "You will hear of it again at ")
	wantText(t, "the status", s.command(ownerChat, "status", "(acknowledged until "), "Your agent is working")
	s.command(ownerChat, "uninstall", "There is no command uninstall")

	s.command(ownerChat, "pause for 1h", "Paused")
	s.awaitState(record.GatewayPaused)
	s.command(ownerChat, "unpause", "Not paused")
	s.command(ownerChat, `restart --task "free memory"`, "is accepted")
	if r := s.awaitEnd("free memory", record.RestartCompleted); r.FromAgent || r.Woken || !r.Delivered {
		t.Errorf("the owner's restart ended as %+v", r)
	}
	if calls := len(s.model.containing("")) - modelCalls; calls > 0 {
		t.Errorf("the commands made %d calls to the model", calls)
	}

	s.checkApprovalFromChat()
	s.command(ownerChat, "undo", "tools.profile")
	s.chat.await(t, "The gateway is back: go back to the config of")
	s.awaitRestart(s.restarts()[0].Task, "over", func(r record.Restart) bool { return !r.Open() })

	h.run("chat", "remove").exits(0).says("Removed")
	if after := readFile(t, s.config); after != before || !isMissing(h.path(".openclaw", "clawsup")) {
		t.Errorf("the config was\n%s\nand is\n%s", before, after)
	}
	s.hook.never(t, "capability_lost")
}

// checkApprovalFromChat also has everybody but the owner try.
func (s *site) checkApprovalFromChat() {
	t, h := s.t, s.home
	const value = "coding"
	ask := func(task string) string {
		flags := []string{"--no-wait", "--json", "--apply-config", s.candidate("tools.profile", value)}
		return decode[record.Restart](s.restart(task, flags...).exits(0)).ID
	}
	unwanted, id := ask("not this"), ask("use the tools")
	request := s.chat.await(t, "`/clawsup approve "+id+"`").Text
	if !strings.Contains(request, "tools.profile (in "+s.config) || strings.Contains(request, value) {
		t.Errorf("the request for approval says:\n%s", request)
	}
	s.command(ownerChat, "approve", "`/clawsup approve "+unwanted+"`")
	s.command(ownerChat, "cancel "+unwanted, "is cancelled")

	s.command(guestChat, "approve "+id, "requires authorization")
	forged := control.ChatRequest{Args: "approve " + id, Channel: "telegram", Sender: ownerChat}
	_, err := control.Call(t.Context(), filepath.Join(h.dir, "control.sock"), control.Chat, forged)
	wantText(t, "the answer to another process", fmt.Sprint(err), "only the gateway's own process")
	wantText(t, "the agent's attempt",
		s.agentRuns(guestChat, "env -u OPENCLAW_SHELL "+h.bin+" ack 'Morning brief'"), "only the owner", "exit 3")

	s.command(ownerChat, "approve "+id, "is approved")
	s.awaitEnd("use the tools", record.RestartCompleted)
}

func TestChatCommandsNeedAKnownOwnerAndTellOfARefusal(t *testing.T) {
	s := openSite(t, "child", `owner = "telegram:`+ownerChat+`"`, "[restart]\nrehearse = false")
	s.edit("commands", nil) // now the gateway passes on every allowed sender's commands
	s.home.run("chat", "setup").exits(0)
	s.command(guestChat, "status", "Only the owner")

	good := readFile(t, s.config)
	s.edit("gateway.prot", 1)
	s.command(ownerChat, "restart", "is accepted")
	wantText(t, "the refusal", s.chat.await(t, "The restart was not made").Text, "prot")
	writeFile(t, s.config, good)

	s.home.run("uninstall").exits(0).says("Took the chat commands out")
	if config := readFile(t, s.config); strings.Contains(config, "clawsup") || !isMissing(s.home.path(".openclaw", "clawsup")) {
		t.Errorf("the plugin is still there:\n%s", config)
	}
	s.wantBoots(2)
}

func TestAnApprovalDoesNotUndoAnEditThatItDidNotShow(t *testing.T) {
	s := openSite(t, "child", "[restart]\nrequire_approval = true\nrehearse = false")
	asked := s.restart("use the tools", "--no-wait", "--json", "--apply-config", s.candidate("tools.profile", "coding"))
	s.edit("channels.telegram.allowFrom", []string{ownerChat})
	edited := readFile(t, s.config)
	s.home.run("approve", decode[record.Restart](asked.exits(0)).ID).exits(0)
	s.awaitEnd("use the tools", record.RestartRefused)
	wantText(t, "the owner's message", s.hook.await(t, "that you approved was not made").Text, "channels.telegram.allowFrom")
	if readFile(t, s.config) != edited {
		t.Error("the owner's edit was undone")
	}
}
