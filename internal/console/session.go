package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/postern-relay/postern/internal/problem"
)

const (
	cookieName  = "postern_session"
	sessionTerm = 12 * time.Hour
)

// localPath matches what every browser takes for a path on this host.
var localPath = regexp.MustCompile(`^/(\w[!-~]*|\?[!-~]*)?$`)

// Sessions keeps sign-ins where every node finds them.
//
// The cookie is a random token and not the API key, because browsers send a
// cookie to every port of its host. Only its digest is kept, so that neither the
// database nor a backup lets anyone in.
type Sessions interface {
	Begin(ctx context.Context, digest [sha256.Size]byte, keyID string, term time.Duration) error
	// KeyID returns "" if the session is over.
	KeyID(ctx context.Context, digest [sha256.Size]byte) (string, error)
	End(ctx context.Context, digest [sha256.Size]byte) error
}

type signInView struct{ Next, Problem string }

func (c *Console) signInForm(v *visit) error {
	c.render(v, http.StatusOK, "sign-in", page{Title: "Sign in", Data: signInView{Next: v.URL.Query().Get("next")}})
	return nil
}

func (c *Console) signIn(v *visit) error {
	form, err := v.readForm()
	if err != nil {
		return err
	}
	next := form.Get("next")
	if !localPath.MatchString(next) {
		next = "/"
	}
	if err := c.begin(v, strings.TrimSpace(form.Get("key"))); err != nil {
		refusal := c.explain(v, err)
		c.render(v, refusal.Code.Status, "sign-in", page{Title: "Sign in", Data: signInView{next, refusal.Detail}})
		return nil
	}
	return v.redirect(next)
}

func (c *Console) signOut(v *visit) error {
	if err := c.end(v); err != nil {
		return err
	}
	v.setCookie("", -time.Second)
	return v.redirect("/sign-in")
}

func (c *Console) begin(v *visit, apiKey string) error {
	key, err := c.options.Mailroom.Authenticate(v.Context(), apiKey)
	if err != nil {
		return err
	}
	if err := c.end(v); err != nil {
		return err
	}
	token := rand.Text()
	if err := c.options.Sessions.Begin(v.Context(), sha256.Sum256([]byte(token)), key.ID, sessionTerm); err != nil {
		return err
	}
	v.setCookie(token, sessionTerm)
	return nil
}

// resume finds out who is visiting. It asks the store each time, so a revoked
// key's next request fails, on any node.
func (c *Console) resume(v *visit) error {
	id, err := c.signedIn(v)
	if err != nil {
		return err
	}
	if id == "" {
		return problem.Unauthorized.Errorf("sign in first")
	}
	if v.key, err = c.options.Mailroom.Resume(v.Context(), id); err != nil {
		return err
	}
	v.app = (*c.apps.Load())[v.key.App]
	return nil
}

// signedIn returns the id of the key behind the visit's cookie, or "".
func (c *Console) signedIn(v *visit) (keyID string, err error) {
	digest, ok := v.session()
	if !ok {
		return "", nil
	}
	return c.options.Sessions.KeyID(v.Context(), digest)
}

// end ends the visit's session. It looks first, so that strangers cause no writes.
func (c *Console) end(v *visit) error {
	if id, err := c.signedIn(v); id == "" {
		return err
	}
	digest, _ := v.session()
	return c.options.Sessions.End(v.Context(), digest)
}

func (v *visit) session() (digest [sha256.Size]byte, ok bool) {
	cookie, err := v.Cookie(cookieName)
	if err != nil {
		return digest, false
	}
	return sha256.Sum256([]byte(cookie.Value)), true
}

func (v *visit) setCookie(token string, term time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: token, Path: "/", MaxAge: int(term.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// Behind a proxy that ends TLS, only the browser knows the scheme.
		Secure: v.TLS != nil || strings.HasPrefix(v.Header.Get("Origin"), "https://"),
	})
}
