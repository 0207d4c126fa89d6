//go:build unix

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func (tr *tour) console(t *testing.T) {
	var cookie string
	visit := func(status int, method, path, form string, headers ...string) reply {
		t.Helper()
		r := request{method, path, form, []string{"Cookie", cookie, "Content-Type", "application/x-www-form-urlencoded"}}.with(headers...)
		return call(t, r.method, "http://"+tr.adminAddr+r.path, r.body, r.headers...).want(t, status)
	}
	visit(http.StatusOK, "GET", "/sign-in?next=/hush", "")
	visit(http.StatusUnauthorized, "POST", "/sign-in", "key=hush")
	cookie, _, _ = strings.Cut(visit(http.StatusSeeOther, "POST", "/sign-in", "key="+string(tr.key)).header.Get("Set-Cookie"), ";")
	_, session, _ := strings.Cut(cookie, "=")
	tr.secrets = append(tr.secrets, session)

	message := "/messages/" + tr.do(tr.key.submit("hush-console", hushMail("to@example.org"))).want(t, http.StatusCreated).messageID()
	for _, path := range []string{"/", "/messages?q=hush", message, message + "/raw", message + "/attachments/0", "/inspect", "/keys"} {
		visit(http.StatusOK, "GET", path, "")
	}
	visit(http.StatusNotFound, "GET", "/messages/hush", "")
	visit(http.StatusForbidden, "POST", message+"/delete", "", "Origin", "https://hush.example")
	visit(http.StatusSeeOther, "POST", message+"/retry", "")
	visit(http.StatusSeeOther, "POST", message+"/delete", "")

	upload := "--x\r\nContent-Disposition: form-data; name=file; filename=hush.eml\r\n\r\n" + hushMail("to@example.org") + "\r\n--x--\r\n"
	visit(http.StatusOK, "POST", "/inspect", upload, "Content-Type", "multipart/form-data; boundary=x")

	created := regexp.MustCompile(`postern_(\w{12})_\w{26}`).FindStringSubmatch(visit(http.StatusOK, "POST", "/keys", "scope=read").body)
	if created == nil {
		t.Fatal("the console shows no new key")
	}
	tr.newKey(created[0])
	visit(http.StatusSeeOther, "POST", "/keys/"+created[1]+"/revoke", "")
	visit(http.StatusSeeOther, "POST", "/sign-out", "")
}
