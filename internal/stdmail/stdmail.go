// Package stdmail reads mail with net/mail and mime/multipart. It is what tests
// and benchmarks hold package eml against.
package stdmail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"strings"
	"time"

	"golang.org/x/net/html/charset"
)

// A Message is what the standard library makes of an e-mail.
type Message struct {
	Subject    string
	Date       time.Time
	From, To   []*mail.Address
	Text, HTML []string
	Files      []File
}

// A File is a leaf that is not body text.
type File struct {
	Name, Type, Content string
}

// Read does the work of eml.Parse, and reads on after a bad header field. It
// decodes attachments without storing them, unless keep is set.
func Read(raw []byte, keep bool) (*Message, error) {
	entity, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	words := &mime.WordDecoder{CharsetReader: charset.NewReaderLabel}
	addresses := mail.AddressParser{WordDecoder: words}
	var m Message
	var errs [5]error
	m.Subject, errs[0] = words.DecodeHeader(entity.Header.Get("Subject"))
	m.Date, errs[1] = entity.Header.Date()
	m.From, errs[2] = addresses.ParseList(entity.Header.Get("From"))
	m.To, errs[3] = addresses.ParseList(entity.Header.Get("To"))
	errs[4] = m.entity(textproto.MIMEHeader(entity.Header), entity.Body, keep)
	return &m, errors.Join(errs[:]...)
}

func (m *Message) entity(header textproto.MIMEHeader, body io.Reader, keep bool) error {
	mediaType, params, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "text/plain"))
	if err != nil {
		return err
	}
	if strings.HasPrefix(mediaType, "multipart/") {
		return m.parts(multipart.NewReader(body, params["boundary"]), keep)
	}
	switch strings.ToLower(header.Get("Content-Transfer-Encoding")) {
	case "base64":
		body = base64.NewDecoder(base64.StdEncoding, body)
	case "quoted-printable":
		body = quotedprintable.NewReader(body)
	}
	disposition, ofDisposition, _ := mime.ParseMediaType(header.Get("Content-Disposition")) // it is often absent
	if disposition != "attachment" {
		switch mediaType {
		case "text/plain":
			return appendText(&m.Text, body, params["charset"])
		case "text/html":
			return appendText(&m.HTML, body, params["charset"])
		}
	}
	var content strings.Builder
	sink := io.Discard
	if keep {
		sink = &content
	}
	_, err = io.Copy(sink, body)
	m.Files = append(m.Files, File{Name: ofDisposition["filename"], Type: mediaType, Content: content.String()})
	return err
}

func (m *Message) parts(parts *multipart.Reader, keep bool) error {
	for {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = m.entity(part.Header, part, keep)
		}
		if err != nil {
			return err
		}
	}
}

func appendText(list *[]string, body io.Reader, label string) (err error) {
	if label = strings.ToLower(label); label != "" && label != "utf-8" && label != "us-ascii" {
		if body, err = charset.NewReaderLabel(label, body); err != nil {
			return err
		}
	}
	text, err := io.ReadAll(body)
	*list = append(*list, string(text))
	return err
}
