package record

import (
	"slices"
	"time"
)

// RestartState is how far a restart has got.
type RestartState string

// The states of a restart, in order, and then the states that it can end in.
const (
	RestartAwaitingApproval RestartState = "awaiting_approval"
	RestartPending          RestartState = "pending"
	RestartRestarting       RestartState = "restarting"
	RestartVerifying        RestartState = "verifying"
	RestartResuming         RestartState = "resuming"

	RestartCompleted  RestartState = "completed"
	RestartRolledBack RestartState = "rolled_back"
	RestartRefused    RestartState = "refused"
	RestartFailed     RestartState = "failed"
	RestartExpired    RestartState = "expired"
	RestartCancelled  RestartState = "cancelled"
)

// RestartEndStates lists the states that a restart can end in.
func RestartEndStates() []RestartState {
	return []RestartState{RestartCompleted, RestartRolledBack, RestartRefused, RestartFailed, RestartExpired, RestartCancelled}
}

// Waiting reports whether the restart has neither touched the gateway nor ended.
func (s RestartState) Waiting() bool { return s == RestartAwaitingApproval || s == RestartPending }

// UnderWay reports whether the restart has begun to act on the gateway, and has not ended.
func (s RestartState) UnderWay() bool {
	return s == RestartRestarting || s == RestartVerifying || s == RestartResuming
}

// Ended reports whether s is final.
func (s RestartState) Ended() bool { return !s.Waiting() && !s.UnderWay() }

// StepName names a step of a restart.
type StepName string

// The steps of a restart.
const (
	StepValidate   StepName = "validate"
	StepRehearse   StepName = "rehearse"
	StepCheckpoint StepName = "checkpoint"
	StepAnnounce   StepName = "announce"
	StepRestart    StepName = "restart"
	StepVerify     StepName = "verify"
	StepRollback   StepName = "rollback"
	StepResume     StepName = "resume"

	// Only an update has these.
	StepBackup    StepName = "backup"
	StepUpdate    StepName = "update"
	StepProbation StepName = "probation"
)

// StepNames lists in order the steps that come before a restart has ended.
func StepNames() []StepName {
	return []StepName{
		StepValidate, StepRehearse, StepCheckpoint, StepAnnounce, StepBackup, StepUpdate, StepRestart, StepVerify, StepRollback, StepResume,
	}
}

// Step is one step of a restart. With no EndedAt it has started, and its outcome is unknown.
type Step struct {
	Name      StepName  `json:"name"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Failed    bool      `json:"failed,omitempty"`
	Detail    string    `json:"detail,omitempty"`
}

// Request is what the caller of a restart asks for.
type Request struct {
	// ID is chosen by the caller, so that asking again after a lost answer restarts once.
	ID            string `json:"id"`
	Task          string `json:"task"`
	Context       string `json:"context,omitempty"`
	ResumeMessage string `json:"resume_message,omitempty"`
	// Session is the conversation to resume. The checkpoint fills it in when it is left empty.
	Session       string `json:"session,omitempty"`
	ExpectVersion string `json:"expect_version,omitempty"`
	NoRehearsal   bool   `json:"no_rehearsal,omitempty"`
	// UndoTo is the ID of the UndoChoice to go back to.
	UndoTo string `json:"undo_to,omitempty"`
	// UpdateTo is the version, tag or tarball to install, or NewestRelease.
	UpdateTo string `json:"update_to,omitempty"`
	// OwnerChat is set when the owner asks in person. Then it needs no approval, this chat is told, and the agent is not woken.
	OwnerChat Chat `json:"owner_chat,omitzero"`
}

// Restart is the whole record of one guarded restart, or of one recovery.
type Restart struct {
	Request
	State RestartState `json:"state"`
	// Reason says why it did not simply complete, and what to do.
	Reason     string      `json:"reason,omitempty"`
	Objections []Objection `json:"objections,omitempty"`
	Steps      []Step      `json:"steps"`
	CreatedAt  time.Time   `json:"created_at"`
	ApprovedAt time.Time   `json:"approved_at,omitzero"`
	EndedAt    time.Time   `json:"ended_at,omitzero"`

	// FromAgent means that the caller ran inside the gateway's process tree.
	FromAgent bool `json:"from_agent,omitempty"`
	// Recovery is set when the watch, and no caller, asked for it.
	Recovery *Recovery `json:"recovery,omitempty"`
	// SharedWith is the restart that did the work for this one too.
	SharedWith string `json:"shared_with,omitempty"`
	Chat       Chat   `json:"chat,omitzero"`
	// ConfigHash is the SHA-256 of the config that was validated.
	ConfigHash string `json:"config_hash,omitempty"`
	// Changes are what its request for approval showed.
	Changes []ConfigChange `json:"changes,omitempty"`
	// RehearsedHash is that of the config which has been rehearsed, or needed no rehearsal.
	RehearsedHash string `json:"rehearsed_hash,omitempty"`
	// ApplyConfig means that this config is a candidate, to be put in place by the restart.
	ApplyConfig bool       `json:"apply_config,omitempty"`
	Old         Generation `json:"old,omitzero"`
	// Before is what the new gateway's agent is compared with. A recovery has none.
	Before *Before `json:"before,omitempty"`

	// Update is set for a restart that makes an update, or undoes one.
	Update *Update `json:"update,omitempty"`

	// Starts has the start that was asked for, and then one for each config rolled back to.
	Starts   []Start      `json:"starts,omitempty"`
	Evidence Verification `json:"evidence,omitzero"`
	Rollback *Rollback    `json:"rollback,omitempty"`
	// KeptFiles are copies of other people's edits that were replaced, or of what an undo has replaced.
	KeptFiles []string `json:"kept_files,omitempty"`
	// Undone is what an undo of a config has changed, and UndoneHash names the config that it replaced.
	Undone     []ConfigChange `json:"undone,omitempty"`
	UndoneHash string         `json:"undone_hash,omitempty"`
	// Outcome is the state it will end in, which is known before the resume step.
	Outcome RestartState `json:"outcome,omitempty"`

	Wake Wake `json:"wake,omitzero"`
	// Woken means that the gateway has taken the agent's turn.
	Woken bool `json:"woken"`
	// Delivery is what became of the closing message: of the chat's copy, if there is one.
	Delivery  Delivery `json:"delivery,omitempty"`
	Delivered bool     `json:"delivered"`
}

// Step returns the latest step. It is zero before the first.
func (r Restart) Step() Step {
	if len(r.Steps) == 0 {
		return Step{}
	}
	return r.Steps[len(r.Steps)-1]
}

// LastLines is the end of the gateway's log at the first start that failed with one.
func (r Restart) LastLines() []string {
	for _, start := range r.Starts {
		if len(start.LastLines) > 0 {
			return start.LastLines
		}
	}
	return nil
}

// NoteID is the id of one of the restart's messages.
func (r Restart) NoteID(what MessageKind) string { return "restart-" + r.ID + "-" + string(what) }

// Admitted reports whether the request has validated and its checkpoint is on disk.
func (r Restart) Admitted() bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Name == StepCheckpoint && !s.Failed })
}

// Open reports whether r has not ended, is on probation, or has yet to wake the agent or deliver its closing message.
func (r Restart) Open() bool {
	return !r.State.Ended() || r.OnProbation() || r.Wake.State.Open() || r.Delivery == DeliveryPending
}

// OnProbation reports whether r is an update that a crash would still undo.
func (r Restart) OnProbation() bool { return r.Update != nil && !r.Update.ProbationUntil.IsZero() }

// Before is what worked before a restart, and what the restart changes.
type Before struct {
	// ConfigHash names the good config to go back to if the agent is refused. It is empty when there is no other.
	ConfigHash string `json:"config_hash,omitempty"`
	// ChangedKeys are the keys in which the restart's config differs from that one.
	ChangedKeys []string `json:"changed_keys,omitempty"`
	// Seen is how the agent did on that config, or else on the restart's own, or else on the latest.
	Seen AgentSeen `json:"seen,omitzero"`
	// Changed means that the restart's config needs a test turn.
	Changed bool `json:"changed,omitempty"`
	// TurnRefused means that the old gateway already ran the restart's config, and had a turn refused on it.
	TurnRefused bool `json:"turn_refused,omitempty"`
	// TurnSucceeded means that the agent answered a test turn just before an update.
	TurnSucceeded bool `json:"turn_succeeded,omitempty"`
}

// AgentSeen is how the agent was last seen to do on one config.
type AgentSeen struct {
	// Version is the gateway's release. It is empty when the agent has not been seen.
	Version       string         `json:"version,omitempty"`
	Channels      []ChannelState `json:"channels,omitempty"`
	FailedPlugins []string       `json:"failed_plugins,omitempty"`
	// TurnRefused means that the model's provider turned down the key or the model, and that no turn has succeeded since.
	TurnRefused bool `json:"turn_refused,omitempty"`
}

// Channel returns the channel with this name, if there was one.
func (s AgentSeen) Channel(name string) (ChannelState, bool) {
	if n := slices.IndexFunc(s.Channels, func(c ChannelState) bool { return c.Name == name }); n >= 0 {
		return s.Channels[n], true
	}
	return ChannelState{}, false
}

// Recovery is what the watch asks of a restart.
type Recovery struct {
	// Hung is the gateway's process, which is killed because it will not stop by itself.
	Hung Process `json:"hung,omitzero"`
	// Orphan is a former gateway that still holds the port, and is ended first.
	Orphan Process `json:"orphan,omitzero"`
	// RollBack means that starts have already failed on this config, so the first thing to do is replace it.
	RollBack bool `json:"roll_back,omitempty"`
	// AfterUpdate means that the service was stopped by an updater, and not by its owner.
	AfterUpdate bool `json:"after_update,omitempty"`
	// Diagnosis explains the fault: the process tree and the last log lines, taken before anything was killed.
	Diagnosis string `json:"diagnosis,omitempty"`
}

// Start is one attempt to bring up a new gateway, and what was there before it.
type Start struct {
	At         time.Time `json:"at"`
	ConfigHash string    `json:"config_hash,omitempty"`
	// Replace means that the config must first be put in place.
	Replace bool `json:"replace,omitempty"`
	// PutBack means that so must the package and the state from before the update.
	PutBack bool `json:"put_back,omitempty"`
	// StartID, Listener, Socket and Serving were observed just before the attempt.
	StartID  string  `json:"run,omitempty"`
	Listener Process `json:"listener,omitzero"`
	Socket   string  `json:"socket,omitempty"`
	Serving  bool    `json:"serving,omitempty"`
	// StoppedAt is when the old gateway was last seen.
	StoppedAt time.Time `json:"stopped_at,omitzero"`
	// ManagerError is the service manager's error, which does not by itself fail the attempt.
	ManagerError string `json:"complaint,omitempty"`
	// Failure is why the gateway did not come up, and LastLines the end of its log.
	Failure   string   `json:"failure,omitempty"`
	LastLines []string `json:"last_lines,omitempty"`
	// Refused names what failed on a gateway that did come up, such as "channel telegram", "plugin voice" or "turn".
	Refused []string `json:"refused,omitempty"`
	// UnrelatedToConfig means that the failure has a cause that no other config would fix.
	UnrelatedToConfig bool `json:"blameless,omitempty"`
}

// Verification is what was seen of the gateway that came up.
type Verification struct {
	Generation Generation     `json:"generation,omitzero"`
	Health     string         `json:"health,omitempty"`
	Config     string         `json:"config,omitempty"`
	Channels   []ChannelState `json:"channels,omitempty"`
	// Turn is how the test turn went. It is empty when none was needed.
	Turn string `json:"turn,omitempty"`
	// TurnSucceededAt is left out unless the test turn succeeded.
	TurnSucceededAt time.Time `json:"turn_succeeded_at,omitzero"`
	// Unproven lists what was not shown to work, and was no reason to roll back.
	Unproven []string `json:"unproven,omitempty"`
}

// Rollback says what was undone.
type Rollback struct {
	// ChangedKeys are the keys in which the rejected config differs from the restored one.
	ChangedKeys []string `json:"changed_keys,omitempty"`
	// Changes has the same for each file.
	Changes      []ConfigChange `json:"changes,omitempty"`
	RejectedFile string         `json:"rejected_file"`
	// NewVersion is the installed release, if it is not the one that ran before, and clawsup has not installed it.
	NewVersion string `json:"new_version,omitempty"`
}

// WakeState is how far the agent's turn after a restart has got.
type WakeState string

// The states of a wake.
const (
	WakePending WakeState = "pending" // due, and not known to have reached the gateway
	WakeSent    WakeState = "sent"    // the gateway has it
	WakeDone    WakeState = "done"
	WakeSilent  WakeState = "silent" // it ended with no reply and no tool call
	WakeFailed  WakeState = "failed"
	WakeRetired WakeState = "retired" // it grew too old to send
)

// Open reports whether the wake still needs attention.
func (s WakeState) Open() bool { return s == WakePending || s == WakeSent }

// Wake is the agent's turn after a restart. The zero value means that none is needed.
type Wake struct {
	State WakeState `json:"state"`
	// Since is when it became due.
	Since time.Time `json:"since"`
	// Attempts counts the keys used so far; the gateway will not take one twice.
	Attempts int `json:"attempts,omitempty"`
	// SentAt is when the latest key was about to be used.
	SentAt time.Time `json:"sent_at,omitzero"`
	Tools  []string  `json:"tools,omitempty"`
	Detail string    `json:"detail,omitempty"`
}
