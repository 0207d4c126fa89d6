package console_test

import (
	"bytes"
	"html"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/console"
	"github.com/postern-relay/postern/internal/intake"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/mailroom/mailroomtest"
	"github.com/postern-relay/postern/internal/queue"
	"github.com/postern-relay/postern/internal/store"
	"github.com/postern-relay/postern/internal/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a console on a real store. Its app shop has a route, and other has none.
type rig struct {
	*mailroomtest.Room
	t           testing.TB
	store       *store.Store
	console     *console.Console
	shop, other apikey.Key
}

func newRig(t testing.TB, st *store.Store) *rig {
	r := &rig{Room: mailroomtest.New(t, st, intake.Options{}), t: t, store: st}
	r.shop, _ = r.Add(intake.App{Name: "shop", Caps: intake.Caps{Daily: 500}, Routes: []intake.Route{{Name: storetest.Route, Kind: mail.SMTP}}})
	r.other, _ = r.Add(intake.App{Name: "other"})
	r.console = console.New(console.Options{
		URL: "https://post.example.com", Mailroom: r.Service, Queue: r.Queue.(*queue.Queue), Relay: st.Mailboxes(),
		Sessions: st.Sessions(), Counters: r.Metrics, Nodes: st.Activity(), Log: slog.New(slog.NewTextHandler(failOnWrite{t}, nil)),
	})
	r.console.SetApps([]console.App{{ID: r.shop.App, Name: "shop", Mailboxes: 1000, RelayStorage: 1 << 30}, {ID: r.other.App, Name: "other"}})
	return r
}

// failOnWrite is the log. The console writes only its own faults there.
type failOnWrite struct{ t testing.TB }

func (f failOnWrite) Write(line []byte) (int, error) {
	f.t.Errorf("logged: %s", line)
	return len(line), nil
}

func (r *rig) trySubmit(key apikey.Key, message string) (intake.Receipt, error) {
	receipt, err := r.Intake.Submit(r.t.Context(), &intake.Submission{
		Key: key, Minimal: true, Body: strings.NewReader(message), Size: int64(len(message)), Interrupt: func() {},
	})
	if err == nil {
		receipt.Release()
	}
	return receipt, err
}

// submit returns the path of the message's page.
func (r *rig) submit(key apikey.Key, message string) string {
	r.t.Helper()
	receipt, err := r.trySubmit(key, message)
	if err != nil {
		r.t.Fatal(err)
	}
	return "/messages/" + receipt.ID.String()
}

func plainMail(to string) string {
	return "From: shop@example.com\r\nTo: " + to + "\r\nSubject: Hi\r\n\r\nHello.\r\n"
}

// A user sends the same headers with every request.
type user struct {
	*rig
	header http.Header
}

func (r *rig) stranger() user { return user{r, http.Header{}} }

// signIn signs in with a new key for the same app as key.
func (r *rig) signIn(key apikey.Key, scopes apikey.Scopes) user {
	_, token := r.NewKey(key.App, scopes)
	return r.signInWith(token)
}

func (r *rig) signInWith(token string) user {
	r.t.Helper()
	cookie := r.stranger().post("/sign-in", "key", token).want(http.StatusSeeOther).cookie()
	return r.stranger().with("Cookie", cookie.Name+"="+cookie.Value)
}

func (u user) with(name, value string) user {
	u.header = u.header.Clone()
	u.header.Set(name, value)
	return u
}

func (u user) do(method, path string, body io.Reader) answer {
	request, recorder := httptest.NewRequestWithContext(u.t.Context(), method, path, body), httptest.NewRecorder()
	request.Header = u.header
	u.console.ServeHTTP(recorder, request)
	return answer{recorder, u.t, method + " " + path}
}

func (u user) get(path string) answer { return u.do(http.MethodGet, path, nil) }

// post sends a form, whose names and values are given in turn.
func (u user) post(path string, fields ...string) answer {
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return u.with("Content-Type", "application/x-www-form-urlencoded").do(http.MethodPost, path, strings.NewReader(form.Encode()))
}

func (u user) inspect(filename, content string) answer {
	var body bytes.Buffer // which cannot fail
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", filename)
	_, _ = io.WriteString(file, content)
	form.Close()
	return u.with("Content-Type", form.FormDataContentType()).do(http.MethodPost, "/inspect", &body)
}

type answer struct {
	*httptest.ResponseRecorder
	t       testing.TB
	request string
}

var markup = regexp.MustCompile(`</?(bdi|b|code)>|(<[^>]*>)`)

// text returns the page's words, with one space between them.
func (a answer) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllStringFunc(a.Body.String(), func(tag string) string {
		if markup.FindStringSubmatch(tag)[2] == "" {
			return ""
		}
		return " "
	}))), " ")
}

func (a answer) want(status int) answer {
	a.t.Helper()
	if a.Code != status {
		a.t.Fatalf("%s: status %d, want %d: %.1000s", a.request, a.Code, status, a.text())
	}
	return a
}

func (a answer) says(phrases ...string) answer {
	a.t.Helper()
	text := a.text()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			a.t.Errorf("%s does not say %q: %.3000s", a.request, phrase, text)
		}
	}
	return a
}

// lacks looks at the markup too.
func (a answer) lacks(phrases ...string) answer {
	a.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(a.Body.String(), phrase) {
			a.t.Errorf("%s has %q: %.3000s", a.request, phrase, a.text())
		}
	}
	return a
}

// leadsTo checks a redirect.
func (a answer) leadsTo(path string) {
	a.t.Helper()
	if got := a.want(http.StatusSeeOther).Header().Get("Location"); got != path {
		a.t.Errorf("%s leads to %q, want %q", a.request, got, path)
	}
}

// find returns the first group of the pattern's first match in the markup, or "".
func (a answer) find(pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(a.Body.String()); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}

func (a answer) cookie() *http.Cookie {
	a.t.Helper()
	cookie, err := http.ParseSetCookie(a.Header().Get("Set-Cookie"))
	if err != nil {
		a.t.Fatalf("%s: %v", a.request, err)
	}
	return cookie
}
