package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/postern-relay/postern/internal/config"
	"github.com/postern-relay/postern/internal/disk"
	"github.com/postern-relay/postern/internal/sendmail"
	"github.com/postern-relay/postern/mailclient"
)

// sendmailSettings are usable even when faulty: mail is spooled regardless.
type sendmailSettings struct {
	user, domain string
	spool        sendmail.Spool
	client       *mailclient.Client // nil if there is a fault
	fault        error
}

func loadSendmailSettings(p *Process, allowPlaintext bool) *sendmailSettings {
	// cron and PHP may give no environment at all.
	account, _ := user.Current()
	account = cmp.Or(account, &user.User{Username: "nobody"})
	home := cmp.Or(p.Getenv("HOME"), account.HomeDir, "/")
	host, _ := os.Hostname()

	files := clientFiles(p, home)
	var file config.Client
	var fault error
	for _, name := range files {
		if _, err := os.Stat(name); err == nil {
			file, fault = config.LoadClient(name, p.Getenv)
			break
		}
	}

	state := cmp.Or(p.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	s := &sendmailSettings{
		user:   account.Username[strings.LastIndexByte(account.Username, '\\')+1:], // Windows has DOMAIN\name
		domain: cmp.Or(file.Domain, host, "localhost"),
		spool:  sendmail.Spool{FS: disk.OS{}, Dir: cmp.Or(file.Spool, filepath.Join(state, "postern", "spool"))},
	}
	server := cmp.Or(p.Getenv("POSTERN_SERVER"), file.Server)
	key := cmp.Or(p.Getenv("POSTERN_KEY"), file.Key.Value)
	switch where := strings.Join(files, " or "); {
	case fault != nil:
		s.fault = fault
	case server == "":
		s.fault = fmt.Errorf(`no server is set: set POSTERN_SERVER, or write server = "https://…" in %s`, where)
	case key == "":
		s.fault = fmt.Errorf(`no API key is set: set POSTERN_KEY, or write key = "…" in %s`, where)
	default:
		s.client, s.fault = mailclient.New(server, key, &mailclient.Options{AllowPlaintext: allowPlaintext || file.AllowPlaintext})
	}
	return s
}

// clientFiles returns the user's client.toml, then the system's.
func clientFiles(p *Process, home string) []string {
	own, system := filepath.Join(home, ".config"), "/etc"
	if runtime.GOOS == "windows" {
		own, system = cmp.Or(p.Getenv("AppData"), own), cmp.Or(p.Getenv("ProgramData"), `C:\ProgramData`)
	}
	dirs := []string{cmp.Or(p.Getenv("XDG_CONFIG_HOME"), own)}
	if runtime.GOOS == "darwin" {
		dirs = append(dirs, filepath.Join(home, "Library", "Application Support"))
	}
	dirs = append(append(dirs, filepath.SplitList(p.Getenv("XDG_CONFIG_DIRS"))...), system)
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "postern", "client.toml")
	}
	return dirs
}

func (s *sendmailSettings) flush(ctx context.Context) ([]sendmail.Entry, error) {
	if s.fault != nil {
		return nil, s.fault
	}
	return s.spool.Flush(ctx, s.client)
}

func (s *sendmailSettings) close() {
	if s.client != nil {
		s.client.Close()
	}
}
