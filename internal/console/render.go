package console

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"time"

	"github.com/postern-relay/postern/internal/apikey"
)

//go:embed assets templates
var files embed.FS

// templates holds each page's templates under the page's name.
type templates map[string]*template.Template

func parseTemplates() templates {
	shared := template.Must(template.New("").Funcs(formats()).ParseFS(files, "templates/shared/*.html"))
	pages := templates{}
	for _, name := range []string{"sign-in", "problem", "overview", "messages", "message", "inspect", "keys"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return pages
}

// A page is what the layout is given.
type page struct {
	Title   string
	Section string // of the navigation
	Refresh string // where the script fetches the parts marked data-live, if they can change
	Data    any

	// Set by render.
	Key    apikey.Key
	App    App
	Notice string
}

func (p page) SignedIn() bool { return p.Key.ID != "" }
func (p page) CanRead() bool  { return p.Key.Scopes.Has(apikey.Read) }
func (p page) CanAdmin() bool { return p.Key.Scopes.Has(apikey.Admin) }

func (c *Console) render(v *visit, status int, name string, p page) {
	c.renderPart(v, status, name, "layout", p)
}

// renderPart streams its answer, as a page can be as large as the message on it.
func (c *Console) renderPart(v *visit, status int, name, part string, p page) {
	p.Key, p.App, p.Notice = v.key, v.app, notice(v.URL.Query().Get("done"))
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	out := bufio.NewWriterSize(v.w, 32<<10)
	err := c.pages[name].ExecuteTemplate(out, part, p)
	if gone := out.Flush(); err != nil && !errors.Is(err, gone) {
		c.options.Log.Error("a console page is incomplete", "page", name, "error", err)
	}
}

// notice confirms what a form did. The address holds only a word for it, so
// that a link cannot put a sentence of its own on a page.
func notice(done string) string {
	switch done {
	case "retry":
		return "Its failed, unknown and waiting deliveries were made due."
	case "delete":
		return "The message was deleted."
	case "revoke":
		return "The key was revoked."
	}
	return ""
}

func serveAssets(mux *http.ServeMux) {
	for name, kind := range map[string]string{
		"console.css": "text/css; charset=utf-8",
		"console.js":  "text/javascript; charset=utf-8",
		"icon.svg":    "image/svg+xml",
	} {
		content, _ := files.ReadFile(path.Join("assets", name)) // embedded
		tag := fmt.Sprintf(`"%.8x"`, sha256.Sum256(content))
		mux.HandleFunc("GET /assets/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Cache-Control", "no-cache")
			w.Header().Set("ETag", tag)
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
		})
	}
}
