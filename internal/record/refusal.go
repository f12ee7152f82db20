package record

// Refusal is the error of a request that was turned down with nothing touched. It says why, and what to do.
type Refusal string

func (r Refusal) Error() string { return string(r) }
