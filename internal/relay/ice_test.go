package relay_test

import (
	"fmt"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-relay/postern/internal/relay"
)

func TestICE(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := appWith(func(app *relay.App) { app.ICE = true })
		start(t, app).claimed().do("GET", "/ice", nil).want(404)

		ice := relay.ICE{STUN: []string{"stun:s"}, TURN: []string{"turn:t"}, TURNSecret: "secret"}
		b := startNode(t, relay.Options{ICE: ice}, app).claimed()
		want := regexp.MustCompile(fmt.Sprintf(
			`^{"iceServers":\[{"urls":\["stun:s"\]},{"urls":\["turn:t"\],"username":"%d:[0-9a-f]{16}","credential":"\S{27}="}\],"ttl":3600}$`,
			time.Now().Unix()+3600))
		seen := map[string]bool{}
		for range 6 {
			got := string(b.do("GET", "/ice", nil).want(200).body)
			if !want.MatchString(got) || seen[got] {
				t.Errorf("got %s", got)
			}
			seen[got] = true
		}
		b.do("GET", "/ice", nil).want(429, "Retry-After", "30")
		b.do("PUT", "/ice", nil).want(405, "Allow", "GET")
	})
}
