package config

import _ "embed" // for Starter

// Starter is a commented config.toml that changes nothing until a line is uncommented.
//
//go:embed starter.toml
var Starter string
