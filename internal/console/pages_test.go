package console_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-relay/postern/internal/apikey"
	"github.com/postern-relay/postern/internal/mail"
	"github.com/postern-relay/postern/internal/store"
	"github.com/postern-relay/postern/internal/store/storetest"
)

// htmlMail returns a message with about so many bytes of HTML, and of one image.
func htmlMail(htmlBytes, imageBytes int) string {
	const row = `<tr><td style="padding:8px;color:#333"><a href="https://example.com/fern">A fern</a></td><td>$18</td></tr>` + "\r\n"
	return "From: Shop <shop@example.com>\r\nTo: ann@example.org\r\nSubject: Your receipt\r\nContent-Type: multipart/related; boundary=b\r\n\r\n" +
		"--b\r\nContent-Type: text/html\r\n\r\n<img src=cid:logo><table>" + strings.Repeat(row, 1+htmlBytes/len(row)) +
		"--b\r\nContent-Type: image/gif; name=logo.gif\r\nContent-ID: <logo>\r\nContent-Transfer-Encoding: base64\r\n\r\n" +
		base64.StdEncoding.EncodeToString([]byte("GIF89a"+strings.Repeat("x", imageBytes))) + "\r\n--b--\r\n"
}

func TestOverview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, storetest.Open(t))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go r.console.Run(ctx)
		u, neighbour := r.signIn(r.shop, apikey.All), r.signIn(r.other, apikey.All)
		appURL := "https://post.example.com/v1/" + r.shop.App.String()
		u.get("/").says("Nothing here yet", "postern pair laptop --relay '"+appURL+"'", "Accepted 0 Replayed 0 Refused 0")

		once := "Message-ID: <1@example.com>\r\n" + plainMail("ann@example.org")
		for _, message := range []string{once, once, once, "{}", "{}", "{}", ""} {
			_, _ = r.trySubmit(r.shop, message) // the page tells what became of it
		}
		time.Sleep(2 * time.Minute)
		u.get("/?period=5m").lacks("Nothing here yet").says(
			"Accepted 1 Replayed 2 Refused 4", "invalid_email 3 of 4 invalid_request 1 of 4",
			"outbound smtp Parked", "1 2 minutes ago",
			fmt.Sprintf("Stored mail %d B · no cap", len(once)), "1 of 500", "0 B of 1.0 GiB", "0 of 1,000", appURL)
		neighbour.get("/").says("Nothing here yet", "Accepted 0 Replayed 0 Refused 0", "has no routes")

		time.Sleep(4 * time.Minute)
		u.get("/?period=5m").says("Accepted 0", "Nothing was refused").lacks("counted since")
		u.get("/?period=nonsense").says("Accepted 1", "1 hour ago", "counted since")
	})
}

func TestSearchFiltersAndPaging(t *testing.T) {
	storetest.Run(t, func(t *testing.T, st *store.Store) {
		r := newRig(t, st)
		u := r.signIn(r.shop, apikey.Read)
		u.get("/messages").says("No messages yet")
		storetest.Seed(t, st, r.shop.App, 440)

		var rows []int
		for path := "/messages?q=Receipt"; path != ""; {
			page := u.get(path).lacks("Invoice")
			rows, path = append(rows, strings.Count(page.text(), "for your order")), page.find(`rel="next" href="([^"]+)"`)
		}
		if fmt.Sprint(rows) != "[50 50 10]" {
			t.Errorf("the pages have %v rows", rows)
		}
		failed := u.get("/messages?status=failed&q=user300").says("Invoice 300 for", "user300@bounce.example Failed").lacks("Invoice 200")
		id := failed.find(`href="/messages/([^"]+)"`)
		u.get("/messages?q=+" + strings.ToUpper(id)).leadsTo("/messages/" + id)
		u.get("/messages?status=delivered&q=user300").says("No messages match")
		u.get("/messages?status=lost").want(http.StatusBadRequest).says("is not a status")
		u.get("/messages?before=1").want(http.StatusBadRequest).says("is not a cursor")
	})
}

func TestAMessageFromFailureToDeletion(t *testing.T) {
	storetest.Run(t, func(t *testing.T, st *store.Store) {
		r := newRig(t, st)
		u := r.signIn(r.shop, apikey.All)
		message := plainMail("a@example.org, gone@example.org, b@example.org")
		path := r.submit(r.shop, message)
		storetest.Conclude(t, st, r.shop.App, func(recipient string) mail.Status {
			if recipient == "gone@example.org" {
				return mail.Failed
			}
			return mail.Delivered
		})
		u.get(path).says("Hi Failed", "Hello.", "a@example.org, b@example.org Delivered", "250 2.0.0 Ok", "gone@example.org Failed", "550 5.1.1 No such user")
		if raw := u.get(path + "/raw"); raw.Body.String() != message || !strings.HasPrefix(raw.Header().Get("Content-Disposition"), "attachment") {
			t.Errorf("the download is %v %q", raw.Header(), raw.Body)
		}

		u.post(path + "/retry").leadsTo(path + "?done=retry")
		u.get(path+"/progress").says("gone@example.org Queued", "parked").lacks("Hello.")
		storetest.Conclude(t, st, r.shop.App, func(string) mail.Status { return mail.Delivered })
		u.get(path).says("Hi Delivered", "550 5.1.1 No such user").lacks("Retry now", "data-refresh")

		u.post(path + "/delete").leadsTo("/messages?done=delete")
		u.get(path).want(http.StatusNotFound).says("may have been deleted")
		if held := r.Memory.Held(); held != 0 {
			t.Errorf("%d bytes are still held", held)
		}
	})
}

func TestAMessagesParts(t *testing.T) {
	r := newRig(t, storetest.Open(t))
	u := r.signIn(r.other, apikey.Read)
	path := r.submit(r.other, strings.TrimSuffix(htmlMail(1, 1), "--b--\r\n"))
	page := u.get(path).says("From Shop <shop@example.com>", "kept and not sent", "logo.gif 7 B",
		"1 multipart/related missing_closing_boundary", "1.1 text/html", "1.2 image/gif logo.gif base64")
	if file := u.get(page.find(`href="([^"]+/attachments/0)"`)); file.Body.String() != "GIF89ax" {
		t.Errorf("the attachment is %q", file.Body)
	}
	u.get(path + "/attachments/1").want(http.StatusNotFound)

	long := "Subject: " + strings.Repeat("é", 400) + "\r\nContent-Type: text/plain; charset=utf-8\r\n\r\nx" + strings.Repeat("é", 1<<20)
	u.get(r.submit(r.other, long)).says("é… Stored", "é 1.5 MiB more is not shown").lacks(`\x`)
}

func TestKeys(t *testing.T) {
	r := newRig(t, storetest.Open(t))
	u := r.signIn(r.shop, apikey.Admin)
	u.post("/keys", "name", "cron").want(http.StatusBadRequest).says("at least one of the scopes")
	token := u.post("/keys", "name", " cron ", "scope", "submit", "scope", "read").find(`(postern_\w+)`)
	key, err := r.Authenticate(t.Context(), token)
	if err != nil || key.App != r.shop.App || key.Name != "cron" || key.Scopes != apikey.Submit|apikey.Read {
		t.Fatalf("the new key is %+v, %v", key, err)
	}
	u.get("/keys").says("cron" + key.ID + " submit read just now Revoke").lacks(token)
	u.post("/keys/" + key.ID + "/revoke").leadsTo("/keys?done=revoke")
	u.get("/keys?done=revoke").says("The key was revoked.", "submit read just now Revoked")
	if _, err := r.Authenticate(t.Context(), token); err == nil {
		t.Error("the revoked key works")
	}
}
