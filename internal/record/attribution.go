package record

// Attribution says who answered one of the gateway's runs. What the gateway does not say is left empty.
type Attribution struct {
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
}
