package record

import "time"

// FileBaseline is a job's expect.file before a run. Only Pattern and Path are set if there was no such file.
type FileBaseline struct {
	Pattern    string    `json:"pattern"`
	Path       string    `json:"path"`
	Size       int64     `json:"size,omitempty"`
	Inode      uint64    `json:"inode,omitempty"`
	ModifiedAt time.Time `json:"modified_at,omitzero"`
	BornAt     time.Time `json:"born_at,omitzero"`
	// Digest is empty for a file that is too large to read before each run.
	Digest string `json:"digest,omitempty"`
}

// GrowsBaseline is a job's expect.grows file before a run.
type GrowsBaseline struct {
	Pattern string    `json:"pattern"`
	Path    string    `json:"path"`
	At      time.Time `json:"at,omitzero"` // when it was measured
	Inode   uint64    `json:"inode,omitempty"`
	// Lines counts those that are not blank. Head and Tail are hashes of the first and of the last of them.
	Lines int      `json:"lines"`
	Head  []uint32 `json:"head,omitempty"`
	Tail  []uint32 `json:"tail,omitempty"`
}
