package openclaw

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// redacted is what the gateway shows in place of a secret.
const redacted = "__OPENCLAW_REDACTED__"

// ConfigApplied reports whether the gateway finds the config file, which holds data, valid and runs it.
// It returns errors.ErrUnsupported when the gateway cannot say.
func (c *Client) ConfigApplied(ctx context.Context, data []byte) (applied bool, err error) {
	var config struct {
		Valid                                 *bool
		ConfigRevisionHash, AppliedConfigHash string
		Parsed                                any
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
	file, err := parseTree(data)
	if err != nil {
		return false, fmt.Errorf("cannot compare the config with the one that the gateway runs: %w", err)
	}
	// Until the gateway notices an edit, which takes seconds when it is busy, it repeats its answer about the file before.
	return config.ConfigRevisionHash == config.AppliedConfigHash && tree{config.Parsed}.shows(file), nil
}

// shows reports whether t is file, but for the secrets that the gateway has redacted in t.
func (t tree) shows(file tree) bool {
	switch shown := t.value.(type) {
	case map[string]any:
		differs := func(key string) bool { return !t.at(key).shows(file.at(key)) }
		return file.object() != nil && slices.Equal(t.keys(), file.keys()) && !slices.ContainsFunc(t.keys(), differs)
	case []any:
		_, isList := file.value.([]any)
		return isList && slices.EqualFunc(t.list(), file.list(), tree.shows)
	case string:
		return strings.Contains(shown, redacted) || shown == file.value
	}
	return t.value == file.value
}
