// Package probes looks and never acts: at a server's health, at the
// surroundings of a service, and at what throttles a process.
package probes
