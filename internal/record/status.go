package record

import "time"

// Status is everything that `clawsup status` shows.
type Status struct {
	Time    time.Time `json:"time"`
	Host    string    `json:"host"`
	Profile string    `json:"profile,omitempty"`

	Daemon  Daemon        `json:"daemon"`
	Gateway GatewayStatus `json:"gateway"`
	// Agent says whether the agent hears, thinks and answers.
	Agent AgentStatus `json:"agent"`
	// Pause is set while clawsup keeps its hands off the gateway.
	Pause *Pause `json:"pause,omitempty"`

	LastRestart     *Restart `json:"last_restart,omitempty"`
	RestartsPending int      `json:"restarts_pending"`

	Jobs []JobStatus `json:"jobs"`

	Incidents []Incident `json:"incidents"`
	Outbox    Outbox     `json:"outbox"`
	Routes    Routes     `json:"routes"`

	Audit AuditStatus `json:"audit"`

	// Machine is zero when no daemon runs.
	Machine Machine `json:"machine,omitzero"`

	// Warnings are things that could not be read for this status.
	Warnings []string `json:"warnings,omitempty"`
}

// Daemon describes clawsup's own daemon.
type Daemon struct {
	Running   bool      `json:"running"`
	PID       int       `json:"pid,omitempty"`
	Version   string    `json:"version,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// Goroutines shows a leak: it comes back to the same number whenever all is quiet.
	Goroutines int `json:"goroutines,omitempty"`
	// Listen is the address of the HTTP port. It is empty when that is not open.
	Listen string `json:"listen,omitempty"`
}

// GatewayState is the watch's verdict on the gateway.
type GatewayState string

// The states of the gateway.
const (
	GatewayStarting GatewayState = "starting"
	GatewayHealthy  GatewayState = "healthy"
	GatewayDegraded GatewayState = "degraded"
	GatewayDraining GatewayState = "draining"
	GatewayHung     GatewayState = "hung"
	GatewayDown     GatewayState = "down"
	GatewayStopped  GatewayState = "stopped"
	GatewayPaused   GatewayState = "paused"
)

// GatewayStates lists every state.
func GatewayStates() []GatewayState {
	return []GatewayState{
		GatewayStarting, GatewayHealthy, GatewayDegraded, GatewayDraining, GatewayHung, GatewayDown, GatewayStopped, GatewayPaused,
	}
}

// GatewayStatus describes the gateway. With kind "none" it has only its Kind.
type GatewayStatus struct {
	Kind   string       `json:"kind"`
	State  GatewayState `json:"state,omitempty"`
	Since  time.Time    `json:"since,omitzero"`
	Detail string       `json:"detail,omitempty"`
	PID    int          `json:"pid"`
	// Up means that it answers at all, and Ready that it takes work.
	Up    bool `json:"up"`
	Ready bool `json:"ready"`
	// Found is false when there is no gateway to watch; Detail then says where we looked.
	Found bool `json:"found"`

	Version          string         `json:"version,omitempty"`
	InstalledVersion string         `json:"installed_version,omitempty"`
	Manager          string         `json:"manager,omitempty"`
	Service          string         `json:"service,omitempty"`
	Port             int            `json:"port,omitempty"`
	ConfigFile       string         `json:"config_file,omitempty"`
	Channels         []ChannelState `json:"channels,omitempty"`
}

// ShowsAgent reports whether this kind of gateway tells of its agent at all. Only OpenClaw does.
func (g GatewayStatus) ShowsAgent() bool { return g.Kind == "openclaw" }

// Pause is a time in which the watch leaves the gateway alone.
type Pause struct {
	Since time.Time `json:"since"`
	// Until is zero for a pause that lasts until it is ended.
	Until time.Time `json:"until,omitzero"`
}

// ActiveAt reports whether the pause is in force at t. A nil pause never is.
func (p *Pause) ActiveAt(t time.Time) bool {
	return p != nil && (p.Until.IsZero() || t.Before(p.Until))
}

// StateSpan is a stretch of time that the gateway spent in one state.
type StateSpan struct {
	// State is empty for a time when clawsup was not watching.
	State GatewayState `json:"state"`
	From  time.Time    `json:"from"`
	To    time.Time    `json:"to"`
}
