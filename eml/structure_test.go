package eml_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern-relay/postern/eml"
)

// outline puts a message's text, HTML, attachments and defects on one line.
func outline(m *eml.Message) string {
	s := m.Text + "|" + m.HTML
	for _, a := range m.Attachments {
		s += "|" + a.ContentType
		if a.Inline {
			s += " inline " + a.ContentID
		}
	}
	for _, d := range m.Defects {
		s += "|" + d.Code + " " + d.Part
	}
	return s
}

func TestStructure(t *testing.T) {
	leaf := func(contentType, content string) string { return "Content-Type: " + contentType + "\r\n\r\n" + content }
	text, html := leaf("text/plain", "t"), leaf("text/html", "h")
	alternative := func(parts ...string) string { return multipartOf("alternative", parts...) }
	related := func(parts ...string) string { return multipartOf("related", parts...) }
	const open = "Content-Type: multipart/mixed; boundary=b\r\n\r\n"
	inner := func(boundary string) string {
		return fmt.Sprintf(open+"--b\r\nContent-Type: multipart/alternative; boundary=%q\r\n\r\n--%[1]s\r\n%s\r\n--%[1]s\r\n%[3]s\r\n--%[1]s--\r\n--b\r\n%[4]s\r\n--b--",
			boundary, text, html, imagePart)
	}
	for _, c := range []struct{ name, entity, want string }{
		{"no body", "", "|"},
		{"HTML only", html, "|h"},
		{"named first text", leaf("text/plain; name=a.txt", "t"), "t|"},
		{"attached text only", "Content-Disposition: attachment\r\n" + text, "||text/plain"},
		{"named later text", mixed(text, leaf("text/plain; name=a.txt", "x")), "t||text/plain"},
		{"file before the text", mixed(imagePart, text), "t||image/png"},
		{"texts around images", mixed(text, "Content-Disposition: inline\r\n"+imagePart, text), "t\nt||image/png inline "},
		{"HTML around images", alternative(text, mixed(html, imagePart, html)), "t|h\nh|image/png"},
		{"related", alternative(text, related(html, "Content-ID: <i@x>\r\n"+imagePart, html)), "t|h|image/png inline i@x|text/html"},
		{"alternative in related", related(alternative(text, html), imagePart), "t|h|image/png"},
		{"other alternatives", alternative(text, leaf("text/x-amp-html", ""), html, leaf("text/calendar", "")), "t|h|text/x-amp-html|text/calendar"},
		{"list footer", mixed(alternative(text, html), text), "t\nt|h"},
		{"signed", multipartOf("signed", text, leaf("application/pgp-signature", "")), "t||application/pgp-signature"},
		{"digest", multipartOf("digest", "\r\n"+head+text, text), "t||message/rfc822"},
		{"bounce", multipartOf("report", text, leaf("message/delivery-status", "A: 1\r\n\r\nB: 2"), enclosing+head+html), "t||message/delivery-status|message/rfc822"},
		{"forward", mixed(text, enclosing+head+alternative(text, html)), "t||message/rfc822"},
		{"forward with the same boundary", mixed(enclosing+head+mixed(text, imagePart), text), "t||message/rfc822"},
		{"forward cut short", mixed(enclosing+open+"--b\r\n"+text, html), "|h|message/rfc822|missing_closing_boundary 1.1.1"},

		{"longer inner boundary", inner("b-1"), "t|h|image/png"},
		{"inner boundary with dashes", inner("b--x"), "t|h|image/png"},
		{"same inner boundary", inner("b"), "t|h|image/png"},
		{"boundary with specials", inner("=_a b:(c)?"), "t|h|image/png"},
		{"lines like a delimiter", open + "--b\r\n\r\n--bb\r\n --b\r\na--b\r\n--b--", "--bb\n --b\na--b|"},
		{"padded delimiters", open + "preamble\r\n--b \t\r\n" + text + "\r\n--b-- \r\n--b\r\nepilogue", "t|"},
		{"mixed line ends", open + "--b\n\nt\n--b\r\n" + html + "\n--b--\n", "t|h"},
		{"part without a body", open + "--b\r\nContent-Type: image/png\r\n--b\r\n" + text + "\r\n--b--", "t||image/png"},
		{"not closed", open + "--b\r\n" + text, "t||missing_closing_boundary 1"},
		{"closed without dashes", open + "--b\r\n" + text + "\r\n--b\r\n\r\n", "t||missing_closing_boundary 1"},
		{"closed with one dash", open + "--b\r\n" + text + "\r\n--b-", "t\n--b-||missing_closing_boundary 1"},
		{"inner not closed", mixed(open+"--b\r\n"+text, imagePart), "t||image/png|missing_closing_boundary 1.1"},
		{"no boundary", leaf("multipart/mixed", "t"), "t||missing_boundary 1"},
		{"boundary never used", open + "t", "t||missing_boundary 1"},
		{"no blank line", "Dear Bo,\r\nhello", "Dear Bo,\nhello||missing_blank_line 1"},
		{"no blank line in a part", mixed("t"), "t||missing_blank_line 1.1"},
		{"no blank line before a delimiter", strings.TrimSuffix(open, "\r\n") + "--b\r\n" + text + "\r\n--b--", "t||missing_blank_line 1"},
		{"no blank line before a delimiter with a colon", "Content-Type: multipart/mixed; boundary=\"a:b\"\r\n--a:b\r\n" + text + "\r\n--a:b--", "t||missing_blank_line 1"},
		{"stray line in the header", "stray\r\n" + html, "|h|malformed_header 1"},
		{"unreadable type", leaf("text", "t"), "t||invalid_content_type 1|invalid_parameter 1"},
	} {
		t.Run(c.name, func(t *testing.T) { same(t, c.entity, outline(parse(t, head+c.entity)), c.want) })
	}
}

func TestClassicMacLineEnds(t *testing.T) {
	m := parse(t, strings.ReplaceAll(head+mixed(textPart, imagePart), "\n", ""))
	same(t, "CR", []string{m.Subject, m.Text, string(m.Attachments[0].Bytes())}, []string{"Hello", "x", "x"})
}

func TestPartsLocateTheirBytes(t *testing.T) {
	raw := head + mixed(textPart, enclosing+imagePart)
	var got []string
	for _, p := range parse(t, raw).Parts[1:] {
		got = append(got, fmt.Sprintf("%s %d %s %s", p.Path, p.Depth, p.Role, raw[p.Start:p.End]), raw[p.Body:p.End])
	}
	same(t, raw, got, []string{
		"1.1 2 text " + textPart, "x",
		"1.2 2 attachment " + enclosing + imagePart, imagePart,
		"1.2.1 3 enclosed " + imagePart, "x",
	})
}

func TestDefects(t *testing.T) {
	for header, want := range map[string]string{
		"X-A: 1\rX-B: 2":                                        "bare_cr_in_header",
		"Subject: again":                                        "duplicate_header",
		"Content-Type: text/plain; a":                           "invalid_parameter",
		"Content-Type: text/plain; name=a; name=b":              "duplicate_parameter",
		"Content-Type: text/plain; charset=nonsense":            "unknown_charset",
		"Content-Transfer-Encoding: rot13":                      "unknown_transfer_encoding",
		"Content-Transfer-Encoding: base64\r\n\r\nQQ":           "invalid_base64",
		"Content-Transfer-Encoding: uuencode\r\n\r\nM":          "invalid_uuencode",
		"Content-Transfer-Encoding: quoted-printable\r\n\r\n=x": "invalid_quoted_printable",
		"X-A: \xe9":    "invalid_text",
		"Cc: a@x; b@x": "invalid_address",
		"Date: soon":   "invalid_date",
	} {
		same(t, header, parse(t, head+header+"\r\n").Defects, []eml.Defect{{Code: want, Part: "1"}})
	}
}
