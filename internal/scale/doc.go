// Package scale has no code. Its benchmarks show how the work of the daemon and
// the commands grows with jobs and history, and its test lives through a year
// to hold clawsup's home to the bounds in docs/storage.md.
package scale
