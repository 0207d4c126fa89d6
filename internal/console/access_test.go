package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/store"
	"github.com/postern-relay/postern/internal/store/storetest"
)

// failedMessage returns the path of a message in shop whose delivery has failed.
func (r *rig) failedMessage() string {
	path := r.submit(r.shop, htmlMail(1, 1))
	storetest.Conclude(r.t, r.store, r.shop.App, func(string) mail.Status { return mail.Failed })
	return path
}

func readsOf(message string) []string {
	return []string{message, message + "/progress", message + "/raw", message + "/attachments/0"}
}

func (r *rig) changesOf(message string) []string {
	return []string{message + "/retry", message + "/delete", "/keys/" + r.shop.ID + "/revoke"}
}

// wantUnchanged checks that nothing in changesOf has happened, and that no key was made.
func (r *rig) wantUnchanged(message string) {
	r.t.Helper()
	u := r.signIn(r.shop, apikey.All)
	u.get("/messages?status=failed").says("Your receipt")
	u.get(message).want(http.StatusOK)
	u.get("/keys").lacks("Revoked", "intruder")
}

func TestSignedOutShowsAndChangesNothing(t *testing.T) {
	r := newRig(t, storetest.Open(t))
	message := r.failedMessage()
	_, token := r.NewKey(r.shop.App, apikey.All)
	for _, u := range []user{
		r.stranger(),
		r.stranger().with("Cookie", "postern_session="),
		r.stranger().with("Cookie", "postern_session="+r.shop.ID),
		r.stranger().with("Cookie", "postern_session="+token),
	} {
		for _, path := range append(readsOf(message), "/?period=5m", "/messages", "/inspect", "/keys") {
			u.get(path).lacks("shop").leadsTo("/sign-in?next=" + url.QueryEscape(path))
		}
		for _, path := range append(r.changesOf(message), "/keys", "/inspect") {
			u.post(path, "scope", "admin", "name", "intruder").leadsTo("/sign-in")
		}
		for _, path := range []string{"/sign-in", "/assets/console.css", "/assets/console.js", "/assets/icon.svg"} {
			u.get(path).want(http.StatusOK).lacks("shop", r.shop.App.String(), "post.example.com")
		}
		u.get("/templates/keys.html").want(http.StatusNotFound)
	}
	r.wantUnchanged(message)
}

func TestAKeySeesNothingOfAnotherApp(t *testing.T) {
	storetest.Run(t, func(t *testing.T, st *store.Store) {
		r := newRig(t, st)
		message, u := r.failedMessage(), r.signIn(r.other, apikey.All)
		for _, path := range readsOf(message) {
			u.get(path).want(http.StatusNotFound).lacks("Your receipt")
		}
		for _, path := range r.changesOf(message) {
			u.post(path).want(http.StatusNotFound)
		}
		for _, path := range []string{"/", "/messages", "/messages?q=your", "/messages?q=" + strings.TrimPrefix(message, "/messages/"), "/keys"} {
			u.get(path).want(http.StatusOK).lacks("Your receipt", "shop", r.shop.ID, r.shop.App.String(), storetest.Route)
		}
		r.wantUnchanged(message)
	})
}

func TestScopesDecideWhatIsOfferedAndAllowed(t *testing.T) {
	r := newRig(t, storetest.Open(t))
	message := r.failedMessage()

	reader := r.signIn(r.shop, apikey.Read)
	reader.get(message).says("Download").lacks("/retry", "/delete", "/keys")
	reader.get("/keys").want(http.StatusForbidden)
	for _, path := range append(r.changesOf(message), "/keys") {
		reader.post(path, "scope", "admin", "name", "intruder").want(http.StatusForbidden).says("the admin scope")
	}
	for scopes, home := range map[apikey.Scopes]string{apikey.Submit: "/inspect", apikey.Admin: "/keys"} {
		u := r.signIn(r.shop, scopes)
		u.get("/").leadsTo(home)
		u.get(home).want(http.StatusOK).lacks("/messages")
		for _, path := range append(readsOf(message), "/messages") {
			u.get(path).want(http.StatusForbidden).says("the read scope")
		}
	}
	r.wantUnchanged(message)
}

func TestCrossSiteRequestsChangeNothing(t *testing.T) {
	r := newRig(t, storetest.Open(t))
	message, owner := r.failedMessage(), r.signIn(r.shop, apikey.All)
	_, token := r.NewKey(r.other.App, apikey.All)
	for _, u := range []user{
		owner.with("Sec-Fetch-Site", "cross-site"),
		owner.with("Sec-Fetch-Site", "same-site"), // another port of this host
		owner.with("Origin", "http://example.org"),
		owner.with("Origin", "null"),
	} {
		for _, path := range append(r.changesOf(message), "/keys", "/sign-out", "/sign-in") {
			u.post(path, "scope", "admin", "name", "intruder", "key", token).want(http.StatusForbidden).says("another site")
		}
	}
	for _, path := range append(r.changesOf(message), "/sign-out") {
		owner.get(path).want(http.StatusNotFound)
	}
	owner.get("/").want(http.StatusOK)
	r.wantUnchanged(message)
}

func TestSignIn(t *testing.T) {
	r := newRig(t, storetest.Open(t))
	_, token := r.NewKey(r.shop.App, apikey.All)
	r.stranger().post("/sign-in", "key", token+"x").want(http.StatusUnauthorized).says("unknown or revoked").lacks(token)
	r.stranger().post("/sign-in", "key", strings.Repeat("x", 1<<20)).want(http.StatusBadRequest)

	cookie := r.stranger().post("/sign-in", "key", " "+token+"\r\n").cookie()
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure || strings.Contains(token, cookie.Value) {
		t.Errorf("the cookie is %s", cookie)
	}
	for _, a := range []answer{
		r.stranger().post("https://example.com/sign-in", "key", token),
		r.stranger().with("Origin", "https://example.com").post("/sign-in", "key", token), // through a proxy
	} {
		if !a.cookie().Secure {
			t.Errorf("%s: the cookie may travel without TLS", a.request)
		}
	}
	for next, want := range map[string]string{
		"/messages?q=a%20b": "/messages?q=a%20b", "/?period=5m": "/?period=5m",
		"": "/", "//example.org": "/", `/\example.org`: "/", "/\t/example.org": "/", "https://example.org": "/", "/keys\r\nX: y": "/",
	} {
		r.stranger().post("/sign-in", "key", token, "next", next).leadsTo(want)
	}
}

func TestWhatEndsASignIn(t *testing.T) {
	storetest.Run(t, func(t *testing.T, st *store.Store) {
		r := newRig(t, st)
		bystander := r.signIn(r.shop, apikey.All)
		for name, end := range map[string]func(u user, key apikey.Key, token string){
			"signing out":      func(u user, _ apikey.Key, _ string) { u.post("/sign-out").leadsTo("/sign-in") },
			"signing in again": func(u user, _ apikey.Key, token string) { u.post("/sign-in", "key", token).leadsTo("/") },
			"revoking its key": func(u user, key apikey.Key, _ string) { u.post("/keys/" + key.ID + "/revoke").leadsTo("/sign-in") },
			"another's revoking it": func(_ user, key apikey.Key, _ string) {
				bystander.post("/keys/" + key.ID + "/revoke").leadsTo("/keys?done=revoke")
			},
			"a hundred later ones": func(_ user, _ apikey.Key, token string) {
				for range 100 {
					r.signInWith(token)
				}
			},
		} {
			key, token := r.NewKey(r.shop.App, apikey.All)
			u := r.signInWith(token)
			u.get("/").want(http.StatusOK)
			if end(u, key, token); u.get("/").Code != http.StatusSeeOther {
				t.Errorf("the cookie still works after %s", name)
			}
		}
		bystander.get("/").want(http.StatusOK)
		r.Intake.SetApps(nil)
		bystander.get("/").leadsTo("/sign-in")
	})
}

func TestASignInLastsTwelveHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, storetest.Open(t))
		u := r.signIn(r.shop, apikey.All)
		time.Sleep(12*time.Hour - time.Second)
		u.get("/").want(http.StatusOK)
		time.Sleep(time.Second)
		u.get("/").leadsTo("/sign-in")
	})
}

func TestPagesAreLockedDown(t *testing.T) {
	r := newRig(t, storetest.Open(t))
	u, withHTML := r.signIn(r.shop, apikey.All), r.failedMessage()
	for _, path := range []string{"/", "/sign-in", "/messages", "/keys", "/inspect", "/nowhere", r.submit(r.shop, plainMail("a@example.org")), withHTML} {
		header := u.get(path).Header()
		policy := header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'; script-src 'self';") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			strings.Contains(policy, "unsafe") != (path == withHTML) || header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s has the header %v", path, header)
		}
	}
	tag := u.get("/assets/console.css").Header().Get("ETag")
	u.with("If-None-Match", tag).get("/assets/console.css").want(http.StatusNotModified)
}
