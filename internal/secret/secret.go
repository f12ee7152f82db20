// Package secret keeps credentials out of logs, errors and reports. All text from
// other programs is masked here before it is stored, shown or sent.
package secret

// Redacted takes the place of a secret.
const Redacted = "[secret]"

// Value is a credential. However it is printed or encoded, it shows as "[secret]".
type Value string

// Reveal returns the credential, for the one place that sends it.
func (v Value) Reveal() string { return string(v) }

func (v Value) String() string { return Redacted }

// GoString hides the value from %#v.
func (v Value) GoString() string { return Redacted }

// MarshalText hides the value from JSON and from slog.
func (v Value) MarshalText() ([]byte, error) { return []byte(Redacted), nil }
