package eml

import (
	"errors"
	"io"
)

// Parse reads a message within the default [Limits].
func Parse(raw []byte) (*Message, error) { return Limits{}.Parse(raw) }

// Scan gives the verdict of [Parse] without building bodies.
func Scan(raw []byte) (*Summary, error) { return Limits{}.Scan(raw) }

// Parse reads a message within these limits.
func (l Limits) Parse(raw []byte) (*Message, error) { return nil, errors.ErrUnsupported }

// Scan gives the verdict of [Limits.Parse] without building bodies.
func (l Limits) Scan(raw []byte) (*Summary, error) { return nil, errors.ErrUnsupported }

// Header returns the value of the first field with this name in any letter case, or "".
func (m *Message) Header(name string) string { return "" }

// AppendJSON appends the message as JSON, hashing its attachments. MarshalJSON gives the same.
func (m *Message) AppendJSON(dst []byte) []byte { return dst }

// AppendJSONWith is AppendJSON with more members in each attachment: extend
// appends them, each after a comma, such as `,"url":"…"`.
func (m *Message) AppendJSONWith(dst []byte, extend func(dst []byte, index int) []byte) []byte {
	return dst
}

// An Attachment is a leaf that is not body text. Its content is decoded on demand.
type Attachment struct {
	Filename    string `json:"filename"` // as sent: not safe to use as a path
	ContentType string `json:"content_type"`
	Size        int    `json:"size"`
	SHA256      string `json:"sha256"` // set only when decoded from JSON; call Sum
	ContentID   string `json:"content_id"`
	Inline      bool   `json:"inline"`
}

// Bytes returns the decoded content.
func (a *Attachment) Bytes() []byte { return nil }

// WriteTo streams the decoded content.
func (a *Attachment) WriteTo(w io.Writer) (int64, error) { return 0, errors.ErrUnsupported }

// Sum returns the SHA-256 of the decoded content, in hex.
func (a *Attachment) Sum() string { return a.SHA256 }

// A Cause names what input that is not mail appears to be.
type Cause string

// The causes of an [InvalidError].
const (
	CauseEmpty      Cause = "empty"
	CauseBase64     Cause = "base64"
	CauseJSON       Cause = "json"
	CauseGzip       Cause = "gzip"
	CauseUTF16      Cause = "utf-16"
	CauseOutlookMsg Cause = "outlook_msg"
	CauseNoHeader   Cause = "no_header"
)

// An InvalidError reports input with no known mail or MIME header field.
type InvalidError struct{ Cause Cause }

func (e *InvalidError) Error() string { return string(e.Cause) }

// A Layout locates the top-level header in the input.
type Layout struct {
	Start  int     // the first field, after any BOM, blank lines and mbox line
	Fields []Field // they cover input[Start:End] without gaps
	End    int     // after the last field's line end
	Body   int     // after the blank line, if there is one
}

// A Field is input[Start:End], with its folds and its last line end.
type Field struct {
	Name       string
	Start, End int
}

// Split reads only the top-level header.
func Split(raw []byte) (*Layout, error) { return nil, errors.ErrUnsupported }

// Get returns the unfolded value of the first field with this name in any letter case.
func (l *Layout) Get(name string) (value string, ok bool) { return "", false }

// AppendHeader appends the fields, except those named, in a form that every
// reader splits as this package does. It adds no blank line.
func (l *Layout) AppendHeader(dst []byte, omit ...string) []byte { return dst }
