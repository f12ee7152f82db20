package record

// Smoke is the result of testing an agent layer by layer.
type Smoke struct {
	OK    bool   `json:"ok"`
	Agent string `json:"agent,omitempty"`
	// Layers ends with the first that failed.
	Layers      []Layer     `json:"layers"`
	Attribution Attribution `json:"attribution"`
	Warnings    []string    `json:"warnings"`
}

// Layer is one step of a smoke test.
type Layer struct {
	Name   string     `json:"name"`
	State  LayerState `json:"state"`
	Detail string     `json:"detail"`
	Fix    string     `json:"fix,omitempty"`
}

// LayerState is the result of one layer.
type LayerState string

// The results of a layer.
const (
	LayerOK      LayerState = "ok"
	LayerUnknown LayerState = "unknown" // the gateway does not say, so the turn decides
	LayerFailed  LayerState = "failed"
)
