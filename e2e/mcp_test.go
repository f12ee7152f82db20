package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// toolClient talks to one `clawsup mcp`, which must exit 0 when the test closes its input.
type toolClient struct {
	t testing.TB
	*sdk.ClientSession
}

func (h *home) connectMCP() toolClient {
	h.t.Helper()
	cmd := h.command(context.WithoutCancel(h.t.Context()), h.bin, "mcp")
	cmd.Stderr = h.t.Output()
	transport := &sdk.CommandTransport{Command: cmd, TerminateDuration: waitTimeout}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "e2e"}, nil).Connect(h.t.Context(), transport, nil)
	must(h.t, err)
	h.t.Cleanup(func() { must(h.t, session.Close()) })
	return toolClient{h.t, session}
}

// call returns a tool's answer as if it were a command's, with exit code 1 for a tool error.
func (c toolClient) call(tool, arguments string) result {
	c.t.Helper()
	answer, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	must(c.t, err)
	r := result{t: c.t, command: fmt.Sprintf("%s %.200s", tool, arguments), stdout: answer.Content[0].(*sdk.TextContent).Text}
	if answer.IsError {
		r.code = 1
	}
	return r
}

func TestMCPRestartReturnsBeforeTheRestart(t *testing.T) {
	s := openSite(t, "child")
	c := s.home.connectMCP()

	good := readFile(t, s.config)
	s.edit("gateway.prot", 1)
	c.call("gateway_restart", `{"task": "typo"}`).exits(1).says("refused", "prot")
	writeFile(t, s.config, good)
	c.call("gateway_restart", `{"task": "lost", "session": "agent:main:nobody"}`).exits(1).says("agent:main:nobody")
	s.wantBoots(1)

	s.misbehave(standin.Faults{LongDrain: time.Hour})
	const task = `/new "早" $(x)`
	arguments := fmt.Sprintf(`{"task": %q, "context": %q, "resume_message": %q}`, task, savedContext, resumeMessage)
	id := decode[record.Restart](c.call("gateway_restart", arguments).exits(0).says("End your turn")).ID
	s.awaitStep(task, record.StepRestart)
	if r := decode[record.Restart](c.call("restart_outcome", `{"id": "`+id+`"}`).exits(0)); r.State.Ended() || r.Task != task {
		t.Errorf("while the gateway drains, the restart is %+v", r)
	}
	s.clearFaults()
	s.signal(syscall.SIGKILL)
	s.awaitEnd(task, record.RestartCompleted)
	s.model.once(t, savedContext)
	s.chat.once(t, resumeMessage)
	c.call("restart_outcome", `{}`).exits(0).says(id, `"completed"`, savedContext)
	status := c.call("status", `{}`).exits(0).says(id)
	if strings.Contains(status.stdout, savedContext) || strings.Contains(status.stdout, gatewayToken) {
		t.Errorf("the status is %s", status.stdout)
	}
}

func TestMCPCannotApprove(t *testing.T) {
	s := openSite(t, "child", "[restart]\nrequire_approval = true")
	c := s.home.connectMCP()
	c.call("gateway_restart", `{"task": "wanted"}`).exits(0).says("awaiting_approval", "The owner must")
	list, err := c.ListTools(t.Context(), nil)
	must(t, err)
	var tools []string
	for _, tool := range list.Tools {
		tools = append(tools, fmt.Sprint(tool.Name, " ", tool.Annotations.ReadOnlyHint))
	}
	want := []string{"gateway_restart false", "gateway_update false", "incidents true", "restart_outcome true", "runs true", "status true"}
	if !slices.Equal(tools, want) {
		t.Errorf("the tools, and whether they only read: %q", tools)
	}
	s.wantBoots(1)
}

func TestMCPAnswersBadCallsAndLivesOn(t *testing.T) {
	t.Parallel()
	s := newSite(newHome(t))
	s.configure("rpc")
	s.startGateway("rpc")
	c := s.home.connectMCP()
	for _, bad := range []struct{ tool, arguments, want string }{
		{"gateway_restart", `{}`, "task"},
		{"gateway_restart", `{"task": " "}`, "task"},
		{"gateway_restart", `{"task": 7}`, "string"},
		{"gateway_restart", `{"task": "x", "resumeMessage": "y"}`, "resumeMessage"},
		{"gateway_restart", `{"task": "x", "context": "` + strings.Repeat("x", 1<<20) + `"}`, "64 KiB"},
		{"gateway_restart", `{"task": "with no daemon"}`, "clawsup install"},
		{"restart_outcome", `{}`, "no restart yet"},
		{"restart_outcome", `{"id": "nope"}`, "leave the id out"},
		{"runs", `{"limit": 101}`, "1 to 100"},
		{"runs", `{"job": "nope"}`, "status tool"},
		{"status", `[]`, "arguments"},
	} {
		if r := c.call(bad.tool, bad.arguments).exits(1).says(bad.want); len(r.stdout) > 1000 {
			t.Errorf("%s gets an error of %d bytes", r.command, len(r.stdout))
		}
	}
	if _, err := c.CallTool(t.Context(), &sdk.CallToolParams{Name: "approve"}); err == nil {
		t.Error("an unknown tool was answered")
	}
	s.wantBoots(1)

	c.call("runs", `{}`).exits(0).says(`"runs":[]`)
	c.call("incidents", `{}`).exits(0).says(`"incidents":[]`)
	s.home.run("run", "other", "--", "true").exits(0)
	s.home.run("run", "简报", "--expect-file", "brief.md", "--", "true").exits(1)
	for _, arguments := range []string{`{"limit": 1}`, `{"job": "简报"}`} {
		runs := decode[struct{ Runs []record.Run }](c.call("runs", arguments).exits(0)).Runs
		if len(runs) != 1 || runs[0].Verdict != record.VerdictZeroWork {
			t.Errorf("%s gives %+v", arguments, runs)
		}
	}
	s.startDaemon()
	waitFor(t, "the incident", func() bool { return strings.Contains(c.call("incidents", `{"all": true}`).exits(0).stdout, "简报") })
}

func TestMCPSetupRefusals(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.configure(jobsOnly)
	h.run("mcp", "setup").exits(3).says("no OpenClaw")
	h.configure(`[gateway]`, `manager = "child"`, `run = ["openclaw", "gateway", "run"]`)
	newStandin(h) // whose `openclaw` has no mcp command
	h.withProgramAt(h.path("go-build123/b001/exe/clawsup")).run("mcp", "setup").exits(3).says("go install")
	h.withProgramAt(h.path("${X}/clawsup")).run("mcp", "setup").exits(3).says("rename")
	h.run("mcp", "setup").exits(1).says("`openclaw mcp set` failed")
	h.run("mcp", "remove").exits(0).says("nothing to remove")
}

// One gateway serves for the agent's tool and for the owner's chat commands, since the one asks for the restart that the other approves.
func TestAgentsToolAndOwnersCommandsOnRealGateway(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	g := newRealGateway(h, currentOpenClaw)
	g.edit("mcp.servers.clawsup", object{"command": "/moved/away/clawsup", "requestTimeoutMs": 120000})
	g.install()
	g.greet()
	// Neither the tool nor the skill may count on the gateway's PATH.
	owner := h.withProgramAt(h.path("my 工具", "clawsup"))
	h.configure("[restart]\nrehearse = false\nrequire_approval = true")
	owner.run("install").exits(0)
	owner.run("chat", "setup").exits(0).says("set up", "telegram:"+ownerChat)
	g.chat.await(t, "The chat commands are ready")
	old := g.mainPID()
	skill := decode[struct{ Skill string }](owner.run("mcp", "setup", "--json").exits(0)).Skill
	wantText(t, "the gateway's config", readFile(t, g.config), owner.bin, "120000", gatewayToken)
	if info := decode[struct {
		FilePath string
		Eligible bool
	}](g.openclaw("skills", "info", "clawsup", "--json").exits(0)); info.FilePath != skill || !info.Eligible {
		t.Errorf("OpenClaw has the skill as %+v", info)
	}
	h.exec("sh", "-c", regexp.MustCompile(`(?m)^.* status$`).FindString(readFile(t, skill))).exits(0).says(gatewayUnit)

	agentCalls := func(tool, arguments string) string {
		t.Helper()
		results, replies := len(g.model.toolResults.containing("")), len(g.chat.containing("tool finished"))
		// A stock OpenClaw keeps MCP tools in a catalogue, which the model reaches through tool_call.
		g.chat.write(ownerChat, fmt.Sprintf(`please @@tool:tool_call {"id": "clawsup__%s", "args": %s}@@`, tool, arguments))
		waitUpTo(t, bootTimeout, "the agent's turn", func() bool { return len(g.chat.containing("tool finished")) > replies })
		return g.model.toolResults.containing("")[results].Text
	}
	wantText(t, "the status", agentCalls("status", `{}`), gatewayUnit)

	good := readFile(t, g.config)
	g.edit("gateway.prot", 18790)
	wantText(t, "the refusal", agentCalls("gateway_restart", `{"task": "move the port"}`), "refused", "prot")
	writeFile(t, g.config, good)
	if g.mainPID() != old {
		t.Fatal("the set-up or the refusal restarted the gateway")
	}

	// Escaped, so that the model hears the context itself only through the wake.
	hidden := strings.ReplaceAll(savedContext, " ", `\u0020`)
	answer := agentCalls("gateway_restart",
		fmt.Sprintf(`{"task": "apply the browser profile", "context": "%s", "resume_message": %q}`, hidden, resumeMessage))
	g.checkChatCommands()
	r := g.awaitRestartEnd()
	wantText(t, "the answer", answer, r.ID, "awaiting_approval")
	if r.State != record.RestartCompleted || !r.FromAgent || r.Session != mainSession || r.Wake.State != record.WakeDone ||
		g.mainPID() == old {
		t.Errorf("the restart ended as %+v", r)
	}
	wantText(t, "the outcome", agentCalls("restart_outcome", `{}`), r.ID, "completed")
	g.checkResumedOnce()

	owner.run("uninstall").exits(0).says("the chat commands, the MCP tools, and the skill")
	config := readFile(t, g.config)
	if strings.Contains(config, "clawsup") || !isMissing(filepath.Dir(skill)) || !isMissing(h.path(".openclaw", "clawsup")) || !g.ready() {
		t.Errorf("the skill, the tool or the plugin is still there:\n%s", config)
	}
}
