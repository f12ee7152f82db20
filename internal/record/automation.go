package record

import "time"

// Automation is what is remembered of one of the gateway's own cron jobs.
type Automation struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Namesake says that one of clawsup's own jobs has run under the same name.
	Namesake bool `json:"namesake,omitempty"`
	// Listed is false once the gateway no longer has the job. VanishedAt is set if a restart took it.
	Listed     bool      `json:"listed,omitempty"`
	VanishedAt time.Time `json:"vanished_at,omitzero"`
	Enabled    bool      `json:"enabled,omitempty"`
	// Passing jobs are expected to go: those that run once, and the gateway's built-in ones.
	Passing  bool      `json:"passing,omitempty"`
	Running  bool      `json:"running,omitempty"`
	Schedule string    `json:"schedule,omitempty"`
	NextAt   time.Time `json:"next_at,omitzero"`
	// Due is the earliest run that the gateway has promised and not started.
	Due time.Time `json:"due,omitzero"`
	// Models are those that it was set to use when last seen.
	Models []string `json:"models,omitempty"`

	LastEnded     time.Time `json:"last_ended,omitzero"`
	LastDelivered time.Time `json:"last_delivered,omitzero"`
	// Fired is its last run, if that was on schedule and worked.
	Fired Firing `json:"fired,omitzero"`
	// Quiet counts its latest silent runs in a row.
	Quiet int `json:"quiet,omitempty"`
	// Spoke says of each run before those whether it replied, oldest first.
	Spoke []bool `json:"spoke,omitempty"`
	// Recent has how its latest turns ended, oldest first.
	Recent []Ending `json:"recent,omitempty"`
	// Output and Ledger are its files as they were after its last run.
	Output OutputMark `json:"output,omitzero"`
	Ledger Ledger     `json:"ledger,omitzero"`

	// Troubles holds what is wrong with it, by the code of the incident.
	Troubles map[string]Trouble `json:"troubles,omitempty"`
	Owed     []OwedReply        `json:"owed,omitempty"`
	// Odd says what could not be understood of its latest run.
	Odd string `json:"odd,omitempty"`
}

// Firing is one start of a job by the gateway's scheduler.
type Firing struct {
	At       time.Time `json:"at"`
	NextAt   time.Time `json:"next_at,omitzero"`
	Schedule string    `json:"schedule"`
}

// Ending is how a turn ended, and on which runtime.
type Ending struct {
	Runtime  string   `json:"runtime,omitempty"`
	Boundary Boundary `json:"boundary,omitempty"`
	Empty    bool     `json:"empty,omitempty"`
	// Remedy is the setting that would move the job off that runtime.
	Remedy string `json:"remedy,omitempty"`
}

// Trouble is one thing that is wrong with an automation.
type Trouble struct {
	Since  time.Time `json:"since"`
	Detail string    `json:"detail"`
	Fix    string    `json:"fix,omitempty"`
}

// OwedReply is a run's text that has not reached its destination.
type OwedReply struct {
	RunID     string    `json:"run_id"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at"`
	// Chat is zero when clawsup cannot send there.
	Chat  Chat   `json:"chat,omitzero"`
	Error string `json:"error"`
	// Held is the text, while it waits for the gateway's own queue to give up.
	Held string `json:"held,omitempty"`
}

// AutomationWatch is how far the gateway's scheduler has been followed.
type AutomationWatch struct {
	// Since is when the watch began. It is zero before the first poll.
	Since time.Time `json:"since,omitzero"`
	// Floor is the end of the oldest run that counts, when older history was left out.
	Floor time.Time `json:"floor,omitzero"`
	// Gateway is the start of the gateway that was last seen.
	Gateway Generation `json:"gateway,omitzero"`
	// Stopped says why the scheduler is thought to have stopped.
	Stopped string `json:"stopped,omitempty"`
	// Odd says what could not be understood of its answers.
	Odd string `json:"odd,omitempty"`
}
