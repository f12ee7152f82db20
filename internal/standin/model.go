package standin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The credentials that the stand-in's model and chat accept. A config that names none is accepted too.
const (
	APIKey   = "stub-key"
	BotToken = "111:stub"
)

const (
	// stepDelay is the time between two tries of an overloaded model, and the length of a busy agent's tool call.
	stepDelay = 200 * time.Millisecond
	// overloadTries is how often a model is asked that a directive overloads.
	overloadTries = 3

	defaultPromptTokens = 120
	completionTokens    = 7
)

// modelError is a failed model call, in the real gateway's words.
type modelError struct {
	summary string // what the caller of `agent` is told
	notice  string // what the chat is told, if that differs
	audit   string // the run's status in the ledger
}

var (
	errKeyRefused = &modelError{audit: "blocked", summary: "Authentication failed (provider returned HTTP 401). " +
		"Your provider token may have expired — try the request again in a moment. If the failure persists, re-authenticate this provider."}
	errNoCredit = &modelError{audit: "blocked", summary: "⚠️ API provider returned a billing error — your API key has run out of credits " +
		"or has an insufficient balance. Check your provider's billing dashboard and top up or switch to a different API key."}
	errUnknownModel = &modelError{audit: "blocked",
		summary: "The selected model was not found by the provider. Check the model id or choose a different model.",
		notice: "⚠️ The configured model is unavailable from the provider — it may have been renamed, retired, or is not offered on " +
			"this account. This needs a config update (agents.defaults.model); retrying or starting a new session won't fix it."}
	errRateLimit   = &modelError{audit: "failed", summary: "⚠️ API rate limit reached. Please try again later."}
	errServerError = &modelError{audit: "failed", summary: "⚠️ The model provider returned a temporary internal error before replying. " +
		"Try again in a moment, or switch to another model if it keeps happening."}
	errAborted = &modelError{audit: "cancelled", summary: "agent run aborted", notice: "⚠️ OpenClaw couldn't produce or deliver a reply."}
)

// errorFor returns what an HTTP status from the model leads to, and whether the call is tried again.
func errorFor(status int) (failure *modelError, retry bool) {
	switch {
	case status == 0:
		return nil, false
	case status == http.StatusUnauthorized:
		return errKeyRefused, false
	case status == http.StatusPaymentRequired:
		return errNoCredit, false
	case status == http.StatusNotFound:
		return errUnknownModel, false
	case status == http.StatusTooManyRequests:
		return errRateLimit, true
	case status >= http.StatusInternalServerError:
		return errServerError, true
	}
	return &modelError{audit: "failed", summary: "mock failure"}, false
}

// model is a provider's name and the name of one of its models.
type model struct {
	Provider string `json:"provider"`
	Name     string `json:"model"`
}

// models returns the primary model, and then its fallbacks.
func (c config) models() (all []model) {
	const key = "agents.defaults.model"
	for _, ref := range append([]string{cmp.Or(c.text(key), c.text(key+".primary"), "mock/primary")}, c.list(key+".fallbacks")...) {
		provider, name, _ := strings.Cut(ref, "/")
		all = append(all, model{provider, name})
	}
	return all
}

// think asks each model in turn until one answers. The caller holds mu, which is released while it waits.
func (g *generation) think(ctx context.Context, t *turn) (failure *modelError) {
	for i, m := range g.config.models() {
		t.model, t.fellBack = m, i > 0
		failure = g.ask(ctx, t)
		if failure == nil || failure == errAborted {
			break
		}
	}
	return failure
}

// ask calls the turn's model, again and again while it is overloaded.
func (g *generation) ask(ctx context.Context, t *turn) *modelError {
	provider := t.model.Provider
	if provider != "mock" && g.config.get("models.providers."+provider) == nil {
		summary := fmt.Sprintf("Unknown model: %[1]s/%[2]s. Run `openclaw models list --refresh --provider %[1]s` to inspect this "+
			"provider's model choices, then retry with a model supported by your account.", provider, t.model.Name)
		return &modelError{summary, errUnknownModel.notice, "failed"}
	}
	if failure := g.keyDisabled(t); failure != nil {
		return failure
	}
	for try := 1; ; try++ {
		status := g.callModel(ctx, t)
		failure, retry := errorFor(status)
		switch {
		case ctx.Err() != nil:
			return errAborted
		case !retry, try >= overloadTries && g.faults().ModelStatus == 0 && t.directives["fail"] != "":
			g.refusals[provider] = refusal{status, time.Now()}
			return failure
		}
		g.pause(ctx, stepDelay)
		s := g.records.session(t.session)
		s.Started, s.Updated = time.Now(), time.Now()
		g.emit("session.state", object{"outcome": "processing", "reason": "run_replaced"})
	}
}

// refusal is a provider's latest answer.
type refusal struct {
	status int
	at     time.Time
}

// keyDisabled is the error of the turns that follow a refused key, for which the gateway makes no call.
// Unlike the real one, the stand-in ends that wait as soon as the key would work.
func (g *generation) keyDisabled(t *turn) *modelError {
	last := g.refusals[t.model.Provider]
	wait := map[int]string{http.StatusUnauthorized: "1 minute", http.StatusPaymentRequired: "10 minutes"}[last.status]
	if wait == "" || last.status != g.modelStatus(t) || time.Since(last.at) > time.Minute {
		return nil
	}
	return &modelError{audit: "failed",
		summary: fmt.Sprintf("Inline API key for provider %q is temporarily disabled after a provider auth/billing failure. "+
			"Retry after about %s, or switch to a different auth profile/API key.", t.model.Provider, wait),
		notice: "⚠️ Something went wrong while processing your request. Please try again, or use /new to start a fresh session."}
}

// callModel makes one call, and returns its HTTP status, or 0 for an answer.
func (g *generation) callModel(ctx context.Context, t *turn) int {
	event := object{"provider": t.model.Provider, "model": t.model.Name}
	g.emit("model.call.started", event)
	delay, _ := time.ParseDuration(t.directives["sleep"] + "s")
	g.pause(ctx, delay)
	delete(t.directives, "sleep")
	for g.faults().HungModel && ctx.Err() == nil {
		g.pause(ctx, pollInterval)
	}
	status := g.modelStatus(t)
	if status == 0 && ctx.Err() == nil {
		t.promptTokens = cmp.Or(g.faults().PromptTokens, defaultPromptTokens)
		t.totalTokens += t.promptTokens + completionTokens
		g.emit("model.call.completed", event)
		return 0
	}
	event["reason"] = "Error"
	if ctx.Err() != nil {
		event["failureKind"] = "aborted"
	}
	g.emit("model.call.error", event)
	return status
}

// modelStatus returns the HTTP status with which the turn's model refuses a call, or 0.
func (g *generation) modelStatus(t *turn) int {
	faults := g.faults()
	key := cmp.Or(g.config.text("models.providers."+t.model.Provider+".apiKey"), APIKey)
	code, fails := t.directives["fail"]
	status, _ := strconv.Atoi(code)
	switch {
	case faults.RevokedKey || key != cmp.Or(faults.NewKey, APIKey):
		return http.StatusUnauthorized
	case t.model.Name != "primary" && t.model.Name != "backup":
		return http.StatusNotFound
	case fails || faults.FailTurn:
		return cmp.Or(status, http.StatusBadRequest)
	}
	return faults.ModelStatus
}

// pause releases mu for d, or until ctx ends.
func (g *generation) pause(ctx context.Context, d time.Duration) {
	g.mu.Unlock()
	defer g.mu.Lock()
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
