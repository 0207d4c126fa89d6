package server

import "github.com/postern-relay/postern/internal/config"

// Reload applies the apps and routes that load returns: all of them or, if
// anything is wrong with them, none. It logs the outcome. Calls must not overlap.
func (s *Server) Reload(load func() (*config.Settings, error)) {
	next, err := load()
	if err == nil {
		err = s.apply(next)
	}
	if err != nil {
		s.reloaded.Set(0)
		s.log.Error("settings not reloaded; the old ones stay in use", "error", err)
		return
	}
	if names := s.settings.NeedRestart(next); len(names) > 0 {
		s.log.Warn("some changed settings take effect only after a restart", "settings", names)
	}
	s.reloaded.Set(1)
	s.log.Info("settings reloaded", "apps", len(next.Apps))
}

func (s *Server) apply(next *config.Settings) error {
	var prepared []func()
	for _, p := range s.parts {
		if p.reload == nil {
			continue
		}
		apply, err := p.reload(next)
		if err != nil {
			return err
		}
		prepared = append(prepared, apply)
	}
	for _, apply := range prepared {
		apply()
	}
	return nil
}
