package config

import (
	"fmt"
	"path/filepath"
	"strings"
)

// A Secret is a value that may be written as file:PATH or env:NAME. Its Value
// is empty if the setting is absent.
type Secret struct {
	Value string
	from  setting
}

// Invalid adds the setting's name and line to an error found in its value.
func (s Secret) Invalid(err error) error {
	if s.from.doc == nil {
		return err
	}
	return problem{s.from, err}
}

// String keeps the value out of logs.
func (Secret) String() string { return "(secret)" }

func (t *table) secret(key string) Secret {
	if t.doc.source.StoreOnly {
		get(t, key, "", aString)
		return Secret{}
	}
	return Secret{get(t, key, "", t.doc.aSecret), t.setting(key)}
}

func (d *document) aSecret(value any) (string, error) {
	written, err := aString(value)
	if name, ok := strings.CutPrefix(written, "env:"); ok {
		secret := d.source.Getenv(name)
		if secret == "" {
			return "", fmt.Errorf("the environment variable %s is not set", name)
		}
		return secret, nil
	}
	if name, ok := strings.CutPrefix(written, "file:"); ok {
		secret, err := readText(d.path(name))
		if secret = strings.TrimSpace(secret); err == nil && secret == "" {
			err = fmt.Errorf("%s is empty", d.path(name))
		}
		return secret, err
	}
	return written, err
}

func (d *document) aPath(value any) (string, error) {
	name, err := aString(value)
	return d.path(strings.TrimPrefix(name, "file:")), err
}

// path takes a relative name from the settings file's directory, so that it
// means the same wherever a command is run.
func (d *document) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(d.source.Path()), name)
}
