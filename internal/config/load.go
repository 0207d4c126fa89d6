package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
)

// A Source says where settings come from. Database, the addresses and
// AllowPlaintext, where set, take the place of what the file says.
type Source struct {
	Data           string // the data directory
	File           string // empty: postern.toml in Data
	Database       string
	Listen         string
	AdminListen    string
	AllowPlaintext bool
	Getenv         func(name string) string

	// StoreOnly is for commands that only open the store. They run without
	// the server's environment, so no secret but the database's is resolved,
	// and the file in Data may be missing.
	StoreOnly bool
}

// Path returns the settings file's name.
func (s Source) Path() string { return cmp.Or(s.File, filepath.Join(s.Data, "postern.toml")) }

// Load reads and checks the settings. Its error names every faulty setting,
// one a line, each with its place in the file.
func Load(source Source) (*Settings, error) {
	file := source.Path()
	text, err := readText(file)
	if source.StoreOnly && source.File == "" && errors.Is(err, fs.ErrNotExist) {
		file = ""
	} else if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	root, err := parse(source, text)
	if err != nil {
		return nil, err
	}

	s := &Settings{File: file, Data: source.Data, fixed: maps.Clone(root.values)}
	delete(s.fixed, "apps")
	readServer(root, s)
	readNetwork(root, s)
	readExtensions(root, s)
	readApps(root, s)
	if err := root.doc.finish(); err != nil {
		return nil, err
	}
	return s, nil
}
