// Package notify addresses notes and carries the outbox to its destinations.
//
// Delivery is at least once. Each destination is a queue of its own, sent in
// order, so a dead one delays no other. This package only records what became
// of a message; package incident draws the conclusions.
package notify
