package console

import (
	"net/http"
	"net/url"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/problem"
)

// maxFormBytes bounds every body but that of a file to inspect.
const maxFormBytes = 16 << 10

// A visit is one request, and who made it.
type visit struct {
	*http.Request
	w   http.ResponseWriter
	key apikey.Key // zero if nobody is signed in
	app App
}

// An action answers a visit, or returns an error before it has written anything.
type action func(*visit) error

// public lets anyone take an action.
func (c *Console) public(act action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		if err := act(v); err != nil {
			refusal := c.explain(v, err)
			c.render(v, refusal.Code.Status, "problem", page{Title: http.StatusText(refusal.Code.Status), Data: refusal})
		}
	})
}

// private sends those who are not signed in to the form, and back afterwards.
func (c *Console) private(act action) http.Handler {
	return c.public(func(v *visit) error {
		err := c.resume(v)
		switch {
		case err == nil:
			return act(v)
		case problem.Of(err).Code != problem.Unauthorized:
			return err
		case v.Method != http.MethodGet || v.RequestURI == "/":
			return v.redirect("/sign-in")
		}
		return v.redirect("/sign-in?next=" + url.QueryEscape(v.URL.RequestURI()))
	})
}

func (c *Console) explain(v *visit, err error) *problem.Error {
	return c.faults.Explain(err, "request_id", v.w.Header().Get("X-Request-Id"))
}

func (v *visit) redirect(path string) error {
	v.w.Header().Set("Location", path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (v *visit) readForm() (url.Values, error) {
	v.Body = http.MaxBytesReader(v.w, v.Body, maxFormBytes)
	if err := v.ParseForm(); err != nil {
		return nil, problem.InvalidRequest.Errorf("the form is too long or was cut short; fill it in again")
	}
	return v.PostForm, nil
}
