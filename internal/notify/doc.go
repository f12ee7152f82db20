// Package notify addresses notes and delivers the messages in the outbox.
//
// Delivery is at least once. Each destination is a queue of its own, sent in
// order, so a dead one delays no other. This package only records what became
// of a message; package incident decides whether that is a problem.
package notify
