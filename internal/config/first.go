package config

import (
	_ "embed" // for the file below
	"strings"
)

//go:embed first.toml
var firstFile string

// FirstFile returns the settings that a new server starts with: comments, and
// one app under a new id.
func FirstFile() []byte {
	return []byte(strings.Replace(firstFile, "NEW_APP_ID", newAppID(), 1))
}
