package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/problem"
)

type keysView struct {
	Keys    []apikey.Key
	Token   string // of the key that has just been made
	Name    string // as typed into a form that was refused
	Problem string
}

func (c *Console) keys(v *visit) error { return c.showKeys(v, http.StatusOK, keysView{}) }

func (c *Console) showKeys(v *visit, status int, view keysView) error {
	keys, err := c.options.Mailroom.Keys(v.Context(), v.key)
	if err != nil {
		return err
	}
	var revoked []apikey.Key
	for _, key := range slices.Backward(keys) {
		if key.RevokedAt.IsZero() {
			view.Keys = append(view.Keys, key)
		} else {
			revoked = append(revoked, key)
		}
	}
	view.Keys = append(view.Keys, revoked...)
	c.render(v, status, "keys", page{Title: "API keys", Section: "keys", Data: view})
	return nil
}

// createKey answers with the token and not with a redirect, which would have to carry it.
func (c *Console) createKey(v *visit) error {
	form, err := v.readForm()
	if err != nil {
		return err
	}
	name := strings.TrimSpace(form.Get("name"))
	scopes, _ := apikey.ParseScopes(strings.Join(form["scope"], ",")) // without any, CreateKey says which there are
	_, token, err := c.options.Mailroom.CreateKey(v.Context(), v.key, scopes, name)
	switch {
	case err == nil:
		return c.showKeys(v, http.StatusOK, keysView{Token: token})
	case problem.Of(err).Code == problem.InvalidRequest:
		return c.showKeys(v, http.StatusBadRequest, keysView{Name: name, Problem: problem.Of(err).Detail})
	}
	return err
}

func (c *Console) revokeKey(v *visit) error {
	if err := c.options.Mailroom.RevokeKey(v.Context(), v.key, v.PathValue("id")); err != nil {
		return err
	}
	if v.PathValue("id") == v.key.ID {
		return c.signOut(v)
	}
	return v.redirect("/keys?done=revoke")
}
