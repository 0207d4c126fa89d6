package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/postern-relay/postern/internal/config"
	"github.com/postern-relay/postern/internal/queue"
)

// A Finding is the outcome of trying one thing that a server relies on.
type Finding struct {
	Subject string
	Detail  string
	Err     error
}

// Check reads the keys and certificates that the settings name, and tries every
// route's connections. It sends no mail, and disturbs no running server.
func Check(ctx context.Context, settings *config.Settings) (findings []Finding) {
	if settings.TLS != nil && settings.TLS.CertFile != "" {
		findings = append(findings, checkCertificate(settings.TLS))
	}
	if settings.APNs != nil || settings.FCM != nil {
		_, err := pushSender(settings)
		findings = append(findings, Finding{"push", "the keys load; the services were not tried", err})
	}
	n := &node{settings: settings}
	routes, err := n.deliveryRoutes(settings.Apps)
	if err != nil {
		return append(findings, Finding{Subject: "routes", Err: err})
	}
	return append(findings, checkRoutes(ctx, routes)...)
}

func checkCertificate(files *config.TLS) Finding {
	certificate, err := loadCertificate(files)
	if err != nil {
		return Finding{Subject: "tls", Err: err}
	}
	end := certificate.Leaf.NotAfter
	if end.Before(time.Now()) {
		err = fmt.Errorf("%s expired on %s", files.CertFile, end.Format(time.DateOnly))
	}
	return Finding{"tls", "valid until " + end.Format(time.DateOnly), err}
}

// checkRoutes tries them side by side, since each may wait for its timeout.
func checkRoutes(ctx context.Context, routes []queue.Route) []Finding {
	findings := make([][]Finding, len(routes))
	var checks sync.WaitGroup
	for i, route := range routes {
		checks.Go(func() {
			for _, probe := range route.Target.Check(ctx) {
				finding := Finding{Subject: fmt.Sprintf("route %s.%s", route.AppName, route.Route), Detail: probe.Peer}
				if probe.Err != nil {
					finding.Err = fmt.Errorf("%s: %w", probe.Peer, probe.Err)
				}
				findings[i] = append(findings[i], finding)
			}
		})
	}
	checks.Wait()
	return slices.Concat(findings...)
}
