package e2e

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// These questions of the contract end by damaging the gateway, so they have a boot of their own.

func TestComponentContractOnStandin(t *testing.T) {
	t.Parallel()
	g := newStandin(newHome(t))
	g.runByHand()
	c := dialContract(&g.gateway)
	c.logins(func() { g.misbehave(loginFor("token", false, 2*time.Hour)) })
	c.database(record.GatewayDatabase{}, func() { g.misbehave(standin.Faults{DatabaseError: notADatabase}) })
	c.database(record.GatewayDatabase{Agent: "main"}, func() { g.misbehave(standin.Faults{AgentDatabaseError: notADatabase}) })
}

// It also has a daemon watch, and follows the fix that each alert names.
func TestComponentContractOnRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_COMPONENTS", "1")
	if !inSystemd(t) {
		return
	}
	h, hook := newHome(t), newWebhook(t)
	g := installRealGateway(h)
	c := dialContract(&g.gateway)
	h.configure("[gateway]\npoll_interval = '500ms'", hook.toml("ops"))
	h.startDaemon()
	awaitState(h, record.GatewayHealthy)

	const paste = "echo tok-0123456789abcdef | openclaw models auth paste-token --provider acme "
	c.logins(func() { h.exec("sh", "-c", paste+"--expires-in 2h").exits(0) })
	hook.await(t, "paste-token --provider acme --profile-id acme:manual")
	h.exec("sh", "-c", paste+"--profile-id acme:manual").exits(0)
	hook.await(t, "needs no more attention")

	file := c.install.DatabaseFile(record.GatewayDatabase{})
	g.openclaw("backup", "sqlite", "create", "--global", "--repository", h.path("backups")).exits(0)
	c.database(record.GatewayDatabase{}, func() {
		overwrite(t, file)
		hook.await(t, "Move "+file)
	})
	awaitState(h, record.GatewayDegraded)
	h.run("pause").exits(0)
	stop := h.start(h.path("stop.out"), g.program, "gateway", "stop", "--force")
	waitUpTo(t, bootTimeout, "the stop to begin", func() bool { return unitProperty(t, gatewayUnit, "ActiveState") != "active" })
	h.exec("systemctl", "--user", "kill", "--signal=KILL", gatewayUnit) // in place of five minutes of draining
	waitUpTo(t, bootTimeout, "the stop to end", stop.exited)
	h.exec("sh", "-c", "mkdir damaged && mv "+file+"* damaged").exits(0)
	h.exec("sh", "-c", "openclaw backup sqlite restore backups/* --target "+file).exits(0)
	g.openclaw("gateway", "start") // it gives up waiting before a busy machine is ready
	g.waitReady()
	h.run("unpause").exits(0)
	awaitState(h, record.GatewayHealthy)
	hook.await(t, "can read its database again")
	g.chat.write(ownerChat, "@@say:mended@@")
	g.chat.await(t, "mended")
	expectSame(t, "the alerts", len(hook.ofKind(record.KindAlert)), 2)

	// The log of an agent's database holds its latest turns, and no header shows damage there.
	agent := record.GatewayDatabase{Agent: "main"}
	c.dial()
	c.database(agent, func() {
		overwrite(t, c.install.DatabaseFile(agent)+"-wal")
		g.chat.write(ownerChat, "@@say:lost@@")
		hook.await(t, "the conversations of the agent main")
	})
}

// overwrite fills a file with rubbish, in place.
func overwrite(t testing.TB, path string) {
	rubbish := bytes.Repeat([]byte("x"), len(readFile(t, path)))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(rubbish)
	must(t, errors.Join(err, file.Close()))
}

func dialContract(g *gateway) *contract {
	install, err := openclaw.Locate(openclaw.Hints{Env: g.home.env})
	must(g.t, err)
	c := &contract{gateway: g, install: install}
	c.dial()
	return c
}

// logins calls store to give the gateway a token for "acme" that lasts two hours.
func (c *contract) logins(store func()) {
	c.expect("a plain key", mustGet(c.client.LoginTerms(c.t.Context(), nil))(c),
		[]openclaw.LoginTerm{{Provider: "mock", State: openclaw.LoginLasting}})
	store()
	var terms []openclaw.LoginTerm
	waitFor(c.t, "the token to be listed", func() bool {
		terms, _ = c.client.LoginTerms(c.t.Context(), nil) // it has none to give while it reloads them
		terms = slices.DeleteFunc(terms, func(term openclaw.LoginTerm) bool { return term.Provider != "acme" })
		return len(terms) == 1 && terms[0].Stored
	})
	c.expect("the hours that a token has left", time.Until(terms[0].EndsAt).Round(time.Hour), 2*time.Hour)
	c.expect("a token near its end", terms[0], openclaw.LoginTerm{
		Provider: "acme", State: openclaw.LoginExpiring, Stored: true, Profile: "acme:manual", Pasted: true, EndsAt: terms[0].EndsAt,
	})
}

func (c *contract) database(database record.GatewayDatabase, damage func()) {
	c.expect("reading a sound database", c.client.TryDatabase(c.t.Context(), database), nil)
	damage()
	waitFor(c.t, "the damage to show on a connection that was open", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
		defer cancel()
		err := c.client.TryDatabase(ctx, database)
		return errors.Is(err, openclaw.ErrDamaged)
	})
	c.expect("a damaged gateway serves", c.health().Serving(), true)
}
