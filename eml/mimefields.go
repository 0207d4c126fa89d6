package eml

import "bytes"

type disposition uint8

const (
	dispositionNone disposition = iota
	dispositionInline
	dispositionAttachment
)

// maxLabel bounds a media type, charset or encoding name (RFC 6838 §4.2).
const maxLabel = 255

// readMIMEFields fills n from the Content-* fields in p.fields, and returns its boundary.
func (p *parser) readMIMEFields(n *node, at *place) (boundary []byte) {
	n.ContentType = "text/plain"
	if at.holder == "multipart/digest" {
		n.ContentType = "message/rfc822" // RFC 2046 §5.1.5
	}
	var ofType, ofDisposition parameters
	var seen uint32
	for i := range p.fields {
		f := &p.fields[i]
		if f.kind < kindType {
			continue
		}
		if seen&(1<<f.kind) != 0 {
			n.faults |= duplicateHeader
			continue
		}
		seen |= 1 << f.kind
		value := p.src[f.value:f.end]
		switch f.kind {
		case kindType:
			n.faults |= ofType.read(p.readMediaType(n, value), "name")
		case kindDisposition:
			n.faults |= ofDisposition.read(n.readDisposition(value), "filename")
		case kindEncoding:
			p.readEncoding(n, value)
		case kindContentID:
			n.contentID = p.firstID(value[:min(len(value), maxParameter)], &n.faults)
		}
	}
	if ofType.charset.present() {
		label, _ := ofType.charset.bytes()
		n.Charset = p.strings.lowerLabel(charsetLabel(label))
		if !at.enclosed {
			p.charsets.suggest(n.Charset)
		}
	}
	if n.Filename = p.parameterText(&ofDisposition.name, &n.faults); n.Filename == "" {
		n.Filename = p.parameterText(&ofType.name, &n.faults)
	}
	boundary, _ = ofType.boundary.bytes()
	return bytes.TrimRight(boundary, " \t")
}

// charsetLabel returns the label that value begins with, less stray quotes.
func charsetLabel(value []byte) []byte {
	isStray := func(c byte) bool { return c == '"' || c == '\'' || c == ' ' }
	start := 0
	for start < len(value) && isStray(value[start]) {
		start++
	}
	label, end := token(value, start)
	if end < len(value) && value[end] == '=' { // charset="charset=utf-8"
		label, _ = token(value, end+1)
	}
	return bytes.TrimSuffix(label, []byte("'"))
}

// readMediaType returns what follows the type. One that cannot be read leaves
// the default (RFC 2045 §5.2).
func (p *parser) readMediaType(n *node, value []byte) (rest []byte) {
	start := skipFiller(value, 0)
	if start < len(value) && value[start] == '"' {
		n.faults |= invalidContentType
		start++
	}
	major, i := token(value, start)
	if i = skipFiller(value, i); len(major) > 0 && i < len(value) && value[i] == '/' {
		if minor, end := token(value, skipFiller(value, i+1)); len(minor) > 0 {
			var buf [64]byte
			n.ContentType = p.strings.lowerLabel(append(append(append(buf[:0], major...), '/'), minor...))
			return bytes.TrimPrefix(value[end:], []byte(`"`))
		}
	}
	n.faults |= invalidContentType
	return value[start:]
}

func (n *node) readDisposition(value []byte) (rest []byte) {
	name, end := token(value, skipFiller(value, 0))
	switch {
	case is(name, "attachment"):
		n.disposition = dispositionAttachment
	case is(name, "inline"):
		n.disposition = dispositionInline
	case end < len(value) && value[end] == '=':
		return value // the type is missing
	}
	return value[end:]
}

func (p *parser) readEncoding(n *node, value []byte) {
	name, _ := token(bytes.TrimPrefix(value[skipFiller(value, 0):], []byte(`"`)), 0)
	switch n.Encoding = p.strings.lowerLabel(name); n.Encoding {
	case "base64", "base-64":
		n.transfer = base64Encoded
	case "quoted-printable", "quoted_printable", "quoted": // the last was written with a space
		n.transfer = quotedPrintable
	case "x-uuencode", "uuencode", "x-uue", "uue":
		n.transfer = uuencoded
	case "", "7bit", "8bit", "binary", "7-bit", "8-bit":
	default:
		n.faults |= unknownEncoding
	}
}

// tokenBytes are those of RFC 2045 §5.1.
var tokenBytes = func() (set [256]bool) {
	for c := byte('!'); c <= '~'; c++ {
		set[c] = bytes.IndexByte([]byte(`()<>@,;:\"/[]?=`), c) < 0
	}
	return set
}()

func token(b []byte, start int) (text []byte, end int) {
	for end = start; end < len(b) && tokenBytes[b[end]]; {
		end++
	}
	return b[start:end], end
}
