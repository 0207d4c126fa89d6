// Package mailgen writes well-formed mail for tests and benchmarks. The same
// arguments always give the same bytes.
package mailgen

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"mime/quotedprintable"
	"slices"
	"strings"
	"time"
)

// The envelope of every workload.
const (
	Sender    = "sender@example.com"
	Recipient = "recipient@example.org"
)

// Typical returns a message of exactly size bytes, or of about 2 KiB if size is
// less: text and HTML alternatives and, above 32 KiB, an attachment that makes
// up the rest. Each seed gives another Message-ID and other content.
func Typical(seed uint64, size int) []byte {
	g := newGenerator(seed)
	g.header()
	g.line(`Content-Type: multipart/mixed; boundary="=_mixed"`, "", "--=_mixed")
	g.line(`Content-Type: multipart/alternative; boundary="=_alternative"`, "", "--=_alternative")
	const largestText = 32 << 10
	text := g.prose(max(min(size, largestText)-1700, 100) * 3 / 8)
	g.quotedPrintable("text/plain", text)
	g.line("--=_alternative")
	g.quotedPrintable("text/html", `<div class="note"><p>`+strings.ReplaceAll(text, "\n", "</p>\n<p>")+"</p></div>")
	g.line("--=_alternative--")
	if size > largestText {
		g.line("--=_mixed")
		g.attachment("report.pdf", g.bytes(fitsInBase64(size-g.Len()-256)))
	}
	g.line("--=_mixed--")
	return g.padded(size)
}

// Base64 returns a message of exactly size bytes, at least 2 KiB, that is
// nearly all one attachment.
func Base64(size int) []byte {
	g := newGenerator(1)
	g.header()
	g.line(`Content-Type: multipart/mixed; boundary="=_mixed"`, "", "--=_mixed", "", "The file is attached.", "--=_mixed")
	g.attachment("archive.pdf", g.bytes(fitsInBase64(size-g.Len()-256)))
	g.line("--=_mixed--")
	return g.padded(size)
}

// QuotedPrintable returns a message of about size bytes, and no more, that is
// one UTF-8 text in which about one word in eight needs escapes.
func QuotedPrintable(size int) []byte {
	g := newGenerator(2)
	g.header()
	g.quotedPrintable("text/plain", g.prose(size))
	raw := g.Bytes()
	return raw[:bytes.LastIndex(raw[:size], []byte(".\r\n"))+3]
}

// Parts returns a message of n entities, the root among them: up to 50 small
// attachments, and short texts for the rest.
func Parts(n int) []byte {
	g := newGenerator(3)
	g.header()
	g.line(`Content-Type: multipart/mixed; boundary="=_mixed_5f0c2b7e91d34a68"`, "")
	for i := 1; i < n; i++ {
		g.line("--=_mixed_5f0c2b7e91d34a68")
		if i%4 == 0 && i <= 4*50 {
			g.attachment(fmt.Sprintf("page-%d.pdf", i/4), g.bytes(600))
		} else {
			g.line("Content-Type: text/plain; charset=utf-8", "Content-Transfer-Encoding: 8bit", "", crlf(g.prose(300)))
		}
	}
	g.line("--=_mixed_5f0c2b7e91d34a68--")
	return g.Bytes()
}

type generator struct {
	bytes.Buffer
	*rand.Rand
	source *rand.ChaCha8
}

func newGenerator(seed uint64) *generator {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	source := rand.NewChaCha8(key)
	return &generator{Rand: rand.New(source), source: source}
}

func (g *generator) line(lines ...string) {
	for _, line := range lines {
		g.WriteString(line)
		g.WriteString("\r\n")
	}
}

func (g *generator) header() {
	date := g.date().Format(time.RFC1123Z)
	g.line(
		"Received: from app.example.com (app.example.com [192.0.2.10])",
		fmt.Sprintf("\tby mail.example.com with ESMTPS id %X;", g.Uint64()),
		"\t"+date,
		"From: Sender <"+Sender+">",
		"To: Recipient <"+Recipient+">",
		fmt.Sprintf("Subject: Order %d: %s %s", g.IntN(1e6), pick(g, plainWords), pick(g, plainWords)),
		"Date: "+date,
		fmt.Sprintf("Message-ID: <%016x@example.com>", g.Uint64()),
		"MIME-Version: 1.0",
	)
}

func (g *generator) date() time.Time {
	return time.Unix(1e9+g.Int64N(1e9), 0).In(time.FixedZone("", (g.IntN(48)-22)*1800))
}

func (g *generator) quotedPrintable(mediaType, text string) {
	g.line("Content-Type: "+mediaType+"; charset=utf-8", "Content-Transfer-Encoding: quoted-printable", "")
	g.writeQuotedPrintable([]byte(text), false)
	g.line("")
}

// Writes to a bytes.Buffer do not fail.
func (g *generator) writeQuotedPrintable(content []byte, binary bool) {
	w := quotedprintable.NewWriter(&g.Buffer)
	w.Binary = binary
	_, _ = w.Write(content)
	_ = w.Close()
}

func (g *generator) attachment(name string, content []byte) {
	g.line("Content-Type: application/pdf", `Content-Disposition: attachment; filename="`+name+`"`, "Content-Transfer-Encoding: base64", "")
	g.writeBase64(content, 57)
}

func (g *generator) writeBase64(content []byte, perLine int) {
	g.Grow(len(content)*7/5 + 1024)
	for line := range slices.Chunk(content, perLine) {
		g.Write(append(base64.StdEncoding.AppendEncode(g.AvailableBuffer(), line), "\r\n"...))
	}
}

// fitsInBase64 returns how many bytes fit in room, as whole lines.
func fitsInBase64(room int) int { return max(room, 0) / 78 * 57 }

// padded fills the epilogue until the message has size bytes.
func (g *generator) padded(size int) []byte {
	for room := size - g.Len(); room > 0; room = size - g.Len() {
		if room == 1 { // too little for a line, so pad the one before
			g.Truncate(g.Len() - 2)
			room += 2
		}
		g.line(strings.Repeat(" ", min(room-2, 70)))
	}
	return g.Bytes()
}

func (g *generator) bytes(n int) []byte {
	content := make([]byte, n)
	_, _ = g.source.Read(content) // it does not fail
	return content
}

var (
	plainWords = strings.Fields(`the your order has been shipped and will arrive on Monday please find
		invoice attached thank you for meeting notes a of to delivery account report we is in with this`)
	accentedWords = strings.Fields(`café naïve Grüße señal déjà 25€ “quoted” it’s façade Ångström`)
)

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

// prose returns at least size bytes of sentences, one to a line.
func (g *generator) prose(size int) string {
	var text strings.Builder
	for text.Len() < size {
		for range 4 + g.IntN(24) {
			words := plainWords
			if g.IntN(8) == 0 {
				words = accentedWords
			}
			text.WriteString(pick(g, words))
			text.WriteByte(' ')
		}
		text.WriteString("today.\n")
	}
	return text.String()
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
