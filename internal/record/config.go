package record

import "time"

// GoodConfig is a config that a serving gateway was seen to run.
type GoodConfig struct {
	Hash string `json:"hash"`
	// Mode is the file's permission bits.
	Mode uint32 `json:"mode"`
	// BootedAt is when a gateway last came up on it. It is zero if it was only ever applied live.
	BootedAt time.Time `json:"booted_at,omitzero"`
	// BootedBy is the last gateway that did. It is zero when unknown.
	BootedBy Process `json:"booted_by,omitzero"`
	// Proven means that a gateway has lived long on it.
	Proven bool `json:"proven,omitempty"`
	// Worked means that its channels connected and a turn succeeded on it. Without that it is only a second choice.
	Worked bool `json:"worked,omitempty"`
	// Untested means that it came as an edit in place, and has neither worked nor been through a guarded restart.
	Untested bool `json:"untested,omitempty"`
	// Undone means that the owner has undone it, and that no gateway has run it since. Only another undo goes back to it.
	Undone bool `json:"undone,omitempty"`
	// Since is when it was last seen to take another's place.
	Since time.Time `json:"since,omitzero"`
	// Settings is a digest of what it meant when it was last tested, with its includes, variables and secrets.
	Settings string    `json:"settings,omitempty"`
	Seen     AgentSeen `json:"seen,omitzero"`
}

// Setup has digests of all that a gateway would start with.
type Setup struct {
	// Settings covers the config, with its includes, variables and secrets.
	Settings string
	// Program covers the release, the plugins' files and the environment. It is empty when these cannot all be seen.
	Program string
}

// ConfigChange is how one file differs between two configs.
type ConfigChange struct {
	File string `json:"file"`
	// Keys are dotted from the top of the config, or are the names of variables. There are none if only
	// the layout differs, or if the file cannot be parsed.
	Keys []string `json:"keys,omitempty"`
}
