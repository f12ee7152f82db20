// Package openclaw is the only code that knows OpenClaw's files and wire
// format. It speaks to releases 2026.9.6 and 2026.5.7, and tells them apart by
// what a gateway offers, never by its version.
//
// An Install is what can be learned from the disk: where the config is, how to
// run the command line, and how to connect. A Client is one connection to a
// running gateway.
package openclaw
