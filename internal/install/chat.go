package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/mcp"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

// ChatSetup is the result of `clawsup chat setup` and `clawsup chat remove`.
type ChatSetup struct {
	// Result is "set_up", "removed" or "not_set_up".
	Result string `json:"result"`
	Plugin string `json:"plugin"`
	Owner  string `json:"owner,omitempty"`
	// Restart is the one that made the change. It is left out if nothing had to change.
	Restart *record.Restart `json:"restart,omitempty"`
}

// Restarter makes a guarded restart, and returns it as it stands when its caller stops waiting.
type Restarter func(control.RestartRequest) (record.Restart, error)

// SetUpChat writes the plugin, and has a guarded restart load it.
func (i Installer) SetUpChat(ctx context.Context, guarded Restarter) (ChatSetup, error) {
	g, err := i.gatewayToChange(ctx)
	if err != nil {
		return ChatSetup{}, err
	}
	owner := g.Owner()
	if owner.To == "" {
		return ChatSetup{}, record.Refusal("clawsup does not know who the owner is, and nobody else may use the commands; " +
			`set owner = "telegram:4242", with your own id, under [gateway] in config.toml`)
	}
	candidate, err := g.Install.ConfigWithChatPlugin()
	if err != nil {
		return ChatSetup{}, record.Refusal(err.Error())
	}
	if _, err := control.Call(ctx, i.Home.Socket(), control.Status, control.None{}); errors.Is(err, control.ErrNoDaemon) {
		i.Warnf("the daemon is not running, so the commands get no answer yet; run `clawsup install`")
	}
	report := ChatSetup{Result: SetUp, Plugin: g.Install.ChatPluginDir(), Owner: owner.Place()}
	if err := i.renewSkill(g.Install.SkillFile(mcp.Name)); err != nil {
		return report, err
	}
	renewed, err := g.Install.WriteChatPlugin(i.Home.Socket())
	if err != nil || g.Install.HasChatPlugin() && !renewed {
		return report, err
	}
	request := ownersRequest(owner, "add the /clawsup chat commands", candidate)
	request.ResumeMessage = "The chat commands are ready. Send /clawsup status to try one, or /clawsup for the list."
	r, err := guarded(request)
	if err != nil { // the restart may go on
		return report, err
	}
	report.Restart = &r
	return report, i.deleteUnusedPlugin(ctx, r)
}

// RemoveChat has a guarded restart take out what SetUpChat put in.
func (i Installer) RemoveChat(ctx context.Context, guarded Restarter) (ChatSetup, error) {
	g, err := i.gatewayToChange(ctx)
	if err != nil {
		return ChatSetup{}, err
	}
	report := ChatSetup{Result: NotSetUp, Plugin: g.Install.ChatPluginDir()}
	candidate, err := g.Install.ConfigWithoutChatPlugin()
	if err != nil {
		return report, record.Refusal(err.Error())
	}
	if !g.Install.NamesChatPlugin() {
		return report, g.Install.DeleteChatPlugin()
	}
	r, err := guarded(ownersRequest(g.Owner(), "remove the /clawsup chat commands", candidate))
	if err != nil {
		return report, err
	}
	report.Result, report.Restart = Removed, &r
	return report, i.deleteUnusedPlugin(ctx, r)
}

// renewSkill replaces a skill that is a slash command too. OpenClaw would give /clawsup to that, and so to the model.
func (i Installer) renewSkill(file string) error {
	text, _ := os.ReadFile(file) // there is none before `mcp setup`
	if len(text) == 0 || strings.Contains(string(text), "user-invocable: false") {
		return nil
	}
	_, command, err := agentCommands(i.Home)
	if err == nil {
		err = writeSkill(file, mcp.Skill(command))
	}
	if err != nil {
		return fmt.Errorf("cannot renew the skill, which would take /clawsup for itself: %w", err)
	}
	return nil
}

func ownersRequest(owner record.Chat, task string, candidate []byte) control.RestartRequest {
	return control.RestartRequest{Request: record.Request{Task: task, OwnerChat: owner}, Config: candidate}
}

// deleteUnusedPlugin deletes the plugin's files if r has ended, and has left a config that does not name them.
func (i Installer) deleteUnusedPlugin(ctx context.Context, r record.Restart) error {
	if !r.State.Ended() {
		return nil
	}
	g, err := i.gatewayToChange(ctx)
	if err != nil || g.Install.ConfigErr != nil || g.Install.NamesChatPlugin() {
		return err
	}
	return g.Install.DeleteChatPlugin()
}

// removeChatInPlace is RemoveChat with no restart: the gateway drops a plugin while it runs. It reports whether there was one.
func removeChatInPlace(ctx context.Context, g *gateway.Instance) (removed bool, _ error) {
	if _, err := os.Stat(g.Install.ChatPluginDir()); err != nil && !g.Install.NamesChatPlugin() {
		return false, nil //nolint:nilerr // there is no plugin
	}
	candidate, err := g.Install.ConfigWithoutChatPlugin()
	if err == nil && g.Install.NamesChatPlugin() {
		err = replaceConfig(ctx, g, candidate)
	}
	if err != nil {
		return false, fmt.Errorf("cannot remove the chat commands: %w", err)
	}
	return true, g.Install.DeleteChatPlugin()
}

// replaceConfig puts main in place of the gateway's main file, if the gateway accepts it.
func replaceConfig(ctx context.Context, g *gateway.Instance, main []byte) error {
	present, err := configs.Read(g)
	if err != nil {
		return err
	}
	set := configs.WithMain(g, main)
	switch objections, err := g.Validate(ctx, set); {
	case err != nil:
		return err
	case len(objections) > 0:
		return errors.New("the gateway would not start on its config:\n" + restart.FormatObjections(objections))
	case configs.Hash(g) != present.Hash:
		return errors.New("the gateway's config was edited meanwhile")
	}
	replacement, err := configs.Prepare(set)
	if err != nil {
		return err
	}
	defer replacement.Close()
	return replacement.Commit()
}
