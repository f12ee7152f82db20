// Package record holds the plain types that every other package shares.
// It imports nothing of ours. The JSON field names are released API.
package record
