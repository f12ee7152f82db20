package record

import "time"

// CapabilityKind is a kind of thing that the gateway's config gives the agent.
type CapabilityKind string

// The kinds of capability.
const (
	CapabilityChannel CapabilityKind = "channel"
	CapabilityPlugin  CapabilityKind = "plugin"
	CapabilityAgent   CapabilityKind = "agent"
)

// Capability is one channel, plugin or agent of the gateway.
type Capability struct {
	Kind CapabilityKind `json:"kind"`
	ID   string         `json:"id"`
}

func (c Capability) String() string { return string(c.Kind) + " " + c.ID }

// ProvenCapability is one that has been seen to work.
type ProvenCapability struct {
	Capability
	// Keys are the keys of the config that named it then.
	Keys []string `json:"keys,omitempty"`
}

// CapabilityLoss is the capabilities that went together.
type CapabilityLoss struct {
	Gone []Capability `json:"gone"`
	At   time.Time    `json:"at"`
}

// Capabilities is what is remembered of the gateway that has ConfigFile.
type Capabilities struct {
	ConfigFile string             `json:"config_file"`
	Proven     []ProvenCapability `json:"proven,omitempty"`
	// Losses are the recent ones, whose incidents are open.
	Losses []CapabilityLoss `json:"losses,omitempty"`
}
