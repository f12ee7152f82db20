package openclaw

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/configs"
)

// redacted is what the gateway shows in place of a secret.
const redacted = "__OPENCLAW_REDACTED__"

// ConfigApplied reports whether the gateway finds its config, which is as in set, valid and runs it. It does not tell of .env files.
// It returns errors.ErrUnsupported when the gateway cannot say.
func (c *Client) ConfigApplied(ctx context.Context, set configs.Set) (applied bool, err error) {
	var config struct {
		Valid                                 *bool
		ConfigRevisionHash, AppliedConfigHash string
		// Parsed is the main file, and SourceConfig has its includes and variables filled in.
		Parsed, SourceConfig any
	}
	if err := c.call(ctx, "config.get", params{}, &config); err != nil {
		return false, err
	}
	switch {
	case isFalse(config.Valid):
		return false, nil
	case config.Valid == nil || config.AppliedConfigHash == "" || config.Parsed == nil:
		return false, fmt.Errorf("the gateway does not say which config it runs: %w", errors.ErrUnsupported)
	}
	merged := mergeConfig(set)
	if merged.err != nil {
		return false, fmt.Errorf("cannot compare the config with the one that the gateway runs: %w", merged.err)
	}
	// Until the gateway notices an edit, which takes seconds when it is busy, it repeats its answer about the file before.
	return config.ConfigRevisionHash == config.AppliedConfigHash && tree{config.Parsed}.shows(merged.main, false) &&
		tree{config.SourceConfig}.showsIncludes(merged), nil
}

// showsIncludes reports whether t has what each included file gives.
func (t tree) showsIncludes(merged mergedConfig) bool {
	if merged.at("agents", "entries").value == nil { // the gateway adds the default agent
		t.unset("agents", "entries")
		if merged.at("agents").value == nil {
			t.unset("agents")
		}
	}
	return !slices.ContainsFunc(merged.includes, func(i include) bool { return !t.at(i.keys...).shows(merged.at(i.keys...), true) })
}

// shows reports whether t is file, but for the secrets that the gateway has redacted in t.
// filledIn says that it has also put values in place of the variables.
func (t tree) shows(file tree, filledIn bool) bool {
	switch shown := t.value.(type) {
	case map[string]any:
		differs := func(key string) bool { return !t.at(key).shows(file.at(key), filledIn) }
		return file.object() != nil && slices.Equal(t.keys(), file.keys()) && !slices.ContainsFunc(t.keys(), differs)
	case []any:
		_, isList := file.value.([]any)
		return isList && slices.EqualFunc(t.list(), file.list(), func(item, own tree) bool { return item.shows(own, filledIn) })
	case string:
		return strings.Contains(shown, redacted) || shown == file.value || filledIn && variable().MatchString(file.text())
	}
	return t.value == file.value
}
