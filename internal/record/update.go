package record

import "time"

// NewestRelease is the UpdateTo of a request that names no version. OpenClaw then follows its own update channel.
const NewestRelease = "newest"

// Update is a change of OpenClaw's release, and the way back from it.
type Update struct {
	// ID is that of the restart which made the update. A restart that undoes it has a copy of this record.
	ID   string `json:"id,omitempty"`
	From string `json:"from"`
	// To is empty for a tarball that has not been installed yet.
	To string `json:"to,omitempty"`
	// Folders are what is kept before the update, and put back if it is undone.
	Folders []KeptFolder `json:"folders,omitempty"`
	// Phase is how far the files have got.
	Phase UpdatePhase `json:"phase,omitempty"`
	// Tries counts the runs of OpenClaw's updater.
	Tries int `json:"tries,omitempty"`
	// ConfigHash names the config that the new release came up on.
	ConfigHash string `json:"config_hash,omitempty"`
	// ProbationUntil is set while a crash would undo the update.
	ProbationUntil time.Time `json:"probation_until,omitzero"`
	// SetAside lists the folders that have the state which was replaced by the backup. clawsup never removes them.
	SetAside []string `json:"set_aside,omitempty"`
}

// UpdatePhase is how far an update has got with the files. It is empty while nothing is kept.
type UpdatePhase string

// The phases of an update.
const (
	UpdateKept       UpdatePhase = "kept"       // the copies are whole and verified
	UpdateInstalling UpdatePhase = "installing" // the updater has been started, and its outcome is unknown or bad
	UpdateInstalled  UpdatePhase = "installed"
	UpdatePutBack    UpdatePhase = "put_back"
)

// Changed reports whether the updater may have changed files that have not been put back.
func (u Update) Changed() bool { return u.Phase == UpdateInstalling || u.Phase == UpdateInstalled }

// The names of kept folders. Any further folder of the state has a number after its name.
const (
	KeptPackage = "package"
	KeptState   = "state"
)

// KeptFolder is a folder of which an update keeps a copy.
type KeptFolder struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Except names the entries that are neither copied nor replaced.
	Except []string `json:"except,omitempty"`
	// Links lead into the folder from outside, and are made again with it.
	Links []Link `json:"links,omitempty"`
}

// Link is a symbolic link.
type Link struct {
	Path   string `json:"path"`
	Target string `json:"target"`
}

// UndoChoice is one thing that `clawsup undo` can go back to: an earlier config, or the time before an update.
type UndoChoice struct {
	ID string `json:"id"`
	// At is when the gateway began to run the config, or when the update was made.
	At time.Time `json:"at"`
	// Default marks the choice that is taken when none is named.
	Default bool `json:"default,omitempty"`
	// Worked means that the channels connected and a turn succeeded on the config.
	Worked bool `json:"worked,omitempty"`
	// Changes are how it differs from the config on disk.
	Changes []ConfigChange `json:"changes,omitempty"`
	// Update is set if the choice undoes one.
	Update *Update `json:"update,omitempty"`
}
