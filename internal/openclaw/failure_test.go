package openclaw

import (
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// The texts are those of OpenClaw 2026.9.6.
func TestFailureIsKnownByItsTextEvenWhenASessionHasCutIt(t *testing.T) {
	for _, tt := range []struct {
		text    string
		cause   record.Cause
		refused bool
	}{
		{"Authentication failed (provider returned HTTP 401). Your provider token may have expired — try the request again " +
			"in a moment. If the failure persists, re-authenticate this provider.", record.CauseAuth, true},
		{`⚠️ Missing API key for provider "mock". Configure the gateway auth for that provider, then try again.`, record.CauseAuth, true},
		{"⚠️ Model login expired on the gateway for openai. Re-auth with `openclaw models auth login`.", record.CauseAuth, true},
		{`Inline API key for provider "mock" is temporarily disabled after a provider auth/billing failure. Retry after about ` +
			"1 minute, or switch to a different auth profile/API key.", record.CauseAuth, true},
		{"⚠️ API provider returned a billing error — your API key has run out of credits or has an insufficient balance. " +
			"Check your provider's billing dashboard and top up or switch to a different API key.", record.CauseBilling, true},
		{"⚠️ The configured model is unavailable from the provider — it may have been renamed, retired, or is not offered on this " +
			"account. This needs a config update (agents.defaults.model); retrying or starting a new session won't fix it.",
			record.CauseModelError, true},
		{"The selected model was not found by the provider. Check the model id or choose a different model.", record.CauseModelError, true},
		{"⚠️ API rate limit reached. Please try again later.", record.CauseUsageLimit, false},
		{"⚠️ Selected model is at capacity. Try a different model, or wait and retry.", record.CauseTransient, false},
		{"⚠️ The model provider returned a temporary internal error before replying.", record.CauseTransient, false},
		{"⚠️ Context overflow — this conversation is too large for the model.", record.CauseModelError, false},
		{"the tool wrote 401 lines, and then failed", "", false},
	} {
		cut := []rune(tt.text)
		if len(cut) > 160 {
			cut = []rune(string(cut[:51]) + " ... " + string(cut[len(cut)-104:]))
		}
		for _, text := range []string{tt.text, string(cut)} {
			if got := classifyFailure("", text); got.Cause != tt.cause || got.Refused != tt.refused {
				t.Errorf("%q is %+v, want %q and refused %v", text, got, tt.cause, tt.refused)
			}
		}
	}
}
