package eml_test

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

// A reading is what the standard library makes of a message.
type reading struct {
	Subject    string
	Date       time.Time
	From, To   []*mail.Address
	Text, HTML []string
	Files      []file
}

type file struct {
	Name, Type string
	Content    []byte
}

// readWithStdlib does the work of Parse with net/mail and mime/multipart. Like
// Parse, it decodes attachments without storing them, unless keep is set.
func readWithStdlib(raw []byte, keep bool) (*reading, error) {
	m, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	words := &mime.WordDecoder{CharsetReader: charset.NewReaderLabel}
	addresses := mail.AddressParser{WordDecoder: words}
	var r reading
	var errs [5]error
	r.Subject, errs[0] = words.DecodeHeader(m.Header.Get("Subject"))
	r.Date, errs[1] = m.Header.Date()
	r.From, errs[2] = addresses.ParseList(m.Header.Get("From"))
	r.To, errs[3] = addresses.ParseList(m.Header.Get("To"))
	errs[4] = r.entity(textproto.MIMEHeader(m.Header), m.Body, keep)
	return &r, errors.Join(errs[:]...)
}

func (r *reading) entity(header textproto.MIMEHeader, body io.Reader, keep bool) error {
	mediaType, params, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "text/plain"))
	if err != nil {
		return err
	}
	if strings.HasPrefix(mediaType, "multipart/") {
		return r.parts(multipart.NewReader(body, params["boundary"]), keep)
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
			return appendText(&r.Text, body, params["charset"])
		case "text/html":
			return appendText(&r.HTML, body, params["charset"])
		}
	}
	f := file{Name: ofDisposition["filename"], Type: mediaType}
	if keep {
		f.Content, err = io.ReadAll(body)
	} else {
		_, err = io.Copy(io.Discard, body)
	}
	r.Files = append(r.Files, f)
	return err
}

func (r *reading) parts(parts *multipart.Reader, keep bool) error {
	for {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = r.entity(part.Header, part, keep)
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
