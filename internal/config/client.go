package config

import (
	"fmt"
	"strings"
)

// Client is the content of client.toml, the settings of "postern sendmail".
type Client struct {
	Server         string
	Key            Secret
	AllowPlaintext bool
	Domain         string // for names without one; empty: the host's name
	Spool          string
}

// LoadClient reads a client.toml. With an error it still returns the settings
// that are sound, so that mail can be spooled in the right place.
func LoadClient(file string, getenv func(name string) string) (Client, error) {
	text, err := readText(file)
	if err != nil {
		return Client{}, err
	}
	root, err := parse(Source{File: file, Getenv: getenv}, text)
	if err != nil {
		return Client{}, err
	}
	isDomain := func(s string) bool { return s != "" && !strings.ContainsAny(s, "@<>,;\" \t\r\n") }
	c := Client{
		Server:         get(root, "server", "", aURL),
		Key:            root.secret("key"),
		AllowPlaintext: get(root, "allow_plaintext", false, aBool),
		Domain:         get(root, "domain", "", textThat(isDomain, `a domain, like "example.com"`)),
		Spool:          get(root, "spool", "", root.doc.aPath),
	}
	return c, root.doc.finish()
}

// ReadKeyFile returns the API key that a file holds.
func ReadKeyFile(name string) (string, error) {
	text, err := readText(name)
	if err != nil {
		return "", err
	}
	words := strings.Fields(text)
	if len(words) != 1 {
		return "", fmt.Errorf("%s holds %d words; a key file holds the API key and nothing else", name, len(words))
	}
	return words[0], nil
}
