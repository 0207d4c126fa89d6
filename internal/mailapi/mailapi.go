// Package mailapi is the mail API over HTTP. The rules are those of packages
// intake and mailroom; here they get their paths, headers and status lines.
package mailapi

import (
	_ "embed"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/intake"
	"github.com/postern-relay/postern/internal/mailroom"
	"github.com/postern-relay/postern/internal/problem"
)

//go:embed openapi.json
var description []byte

type api struct {
	intake *intake.Intake
	room   *mailroom.Service
	faults problem.Log
}

// An endpoint answers a request, or returns why not before writing anything.
type endpoint func(http.ResponseWriter, *http.Request) error

// methods are the endpoints of one path.
type methods map[string]endpoint

// New returns the handler of /v1/messages, all below it, and /v1/openapi.json.
// It takes each request's id from the answer's X-Request-Id.
func New(in *intake.Intake, room *mailroom.Service, log *slog.Logger) http.Handler {
	a := &api{intake: in, room: room, faults: problem.NewLog(log)}
	mux := http.NewServeMux()
	for pattern, methods := range map[string]methods{
		"/v1/messages":                          {http.MethodPost: a.submit, http.MethodGet: a.withKey(a.list)},
		"/v1/messages/{id}":                     {http.MethodGet: a.withKey(a.get), http.MethodDelete: a.withKey(a.delete)},
		"/v1/messages/{id}/raw":                 {http.MethodGet: a.withKey(a.raw)},
		"/v1/messages/{id}/attachments/{index}": {http.MethodGet: a.withKey(a.attachment)},
		"/v1/messages/{id}/retry":               {http.MethodPost: a.withKey(a.retry)},
		"/v1/openapi.json":                      {http.MethodGet: describe},
	} {
		mux.Handle(pattern, a.handler(methods.choose()))
	}
	notFound := a.handler(func(http.ResponseWriter, *http.Request) error {
		return problem.NotFound.Errorf("the mail API has no such path; /v1/openapi.json lists them")
	})
	mux.Handle("/", notFound)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Clean(r.URL.Path) != r.URL.Path { // the mux would redirect it, to another message or none
			notFound(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (m methods) choose() endpoint {
	if get, ok := m[http.MethodGet]; ok {
		m[http.MethodHead] = get
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
	return func(w http.ResponseWriter, r *http.Request) error {
		if serve, ok := m[r.Method]; ok {
			return serve(w, r)
		}
		w.Header().Set("Allow", allowed)
		return problem.MethodNotAllowed.Errorf("this path takes %s", allowed)
	}
}

func (a *api) handler(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if fault := recover(); fault != nil {
				a.refuse(w, r, problem.Panicked(fault))
			}
		}()
		if err := serve(w, r); err != nil {
			a.refuse(w, r, err)
		}
	}
}

func (a *api) authenticate(r *http.Request) (apikey.Key, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return apikey.Key{}, problem.Unauthorized.Errorf(`send an API key in the header "Authorization: Bearer KEY"`)
	}
	return a.room.Authenticate(r.Context(), strings.TrimSpace(token))
}

func (a *api) withKey(serve func(http.ResponseWriter, *http.Request, apikey.Key) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		key, err := a.authenticate(r)
		if err != nil {
			return err
		}
		return serve(w, r, key)
	}
}

func describe(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Access-Control-Allow-Origin", "*") // for viewers that run in a browser
	write(w, http.StatusOK, "application/json", description)
	return nil
}
