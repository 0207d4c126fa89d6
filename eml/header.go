package eml

import "bytes"

// A field locates one header field in the source.
type field struct {
	start, nameEnd int
	value, end     int // after the colon; before the last line end
	next           int // after the last line end
	kind           kind
	folded         bool
}

// A kind is a field name that the parser knows.
type kind uint8

const (
	kindUnknown kind = iota
	kindOther        // a standard field that the parser does not interpret
	kindFrom
	kindTo
	kindCc
	kindBcc
	kindReplyTo
	kindSubject
	kindDate
	kindMessageID
	kindInReplyTo
	kindReferences
	kindType
	kindEncoding
	kindDisposition
	kindContentID
)

func kindOf(name []byte) kind {
	var buf [len("content-transfer-encoding")]byte
	if len(name) > len(buf) || name[0]|0x20 == 'x' {
		return kindUnknown
	}
	switch string(appendLower(buf[:0], name)) {
	case "from":
		return kindFrom
	case "to":
		return kindTo
	case "cc":
		return kindCc
	case "bcc":
		return kindBcc
	case "reply-to":
		return kindReplyTo
	case "subject":
		return kindSubject
	case "date":
		return kindDate
	case "message-id":
		return kindMessageID
	case "in-reply-to":
		return kindInReplyTo
	case "references":
		return kindReferences
	case "content-type":
		return kindType
	case "content-transfer-encoding":
		return kindEncoding
	case "content-disposition":
		return kindDisposition
	case "content-id":
		return kindContentID
	case "sender", "received", "return-path", "delivered-to", "mime-version", "content-description",
		"dkim-signature", "idempotency-key", "resent-from", "resent-sender", "resent-to", "resent-cc",
		"resent-bcc", "resent-date", "resent-message-id":
		return kindOther
	}
	return kindUnknown
}

// fieldName finds the name and colon that begin a field. Blanks may stand
// between them (RFC 5322 §4.5).
func fieldName(line []byte) (nameEnd, value int, ok bool) {
	for nameEnd < len(line) && line[nameEnd]-'!' <= '~'-'!' && line[nameEnd] != ':' {
		nameEnd++
	}
	colon := nameEnd
	for colon < len(line) && isBlank(line[colon]) {
		colon++
	}
	return nameEnd, colon + 1, nameEnd > 0 && colon < len(line) && line[colon] == ':'
}

// nextLine returns the index after the line end at i. A CR alone ends a header
// line too: relays turn it into CRLF, so the next reader would see a field there.
func (s *source) nextLine(i int) int {
	if s.crOnly {
		return min(i+1, len(s.src))
	}
	for i < len(s.src) && s.src[i] == '\r' {
		i++
	}
	if i < len(s.src) && s.src[i] == '\n' {
		i++
	}
	return i
}

// skipEnvelope skips what files put before a message: a BOM, blank lines and
// an mbox line.
func (s *source) skipEnvelope(pos int) int {
	pos = skipSpace(s.src, pos)
	if bytes.HasPrefix(s.src[pos:], []byte(byteOrderMark)) {
		pos = skipSpace(s.src, pos+len(byteOrderMark))
	}
	if end, ok := s.mboxLine(pos); ok {
		return skipSpace(s.src, end)
	}
	return pos
}

func (s *source) mboxLine(pos int) (next int, ok bool) {
	line := bytes.TrimPrefix(s.src[pos:], []byte(">"))
	if !bytes.HasPrefix(line, []byte("From ")) {
		return pos, false
	}
	if _, _, isField := fieldName(line); isField {
		return pos, false
	}
	return s.nextLine(lineEnd(s.src, pos)), true
}

// readHeader reads the fields from pos on into p.fields, and returns where the
// content begins.
func (p *parser) readHeader(pos int, repairs *faults) (body int, err *LimitError) {
	src, start := p.src, pos
	p.fields = p.fields[:0]
	// No line is followed further than it takes to know that it is too long.
	window := src[:start+min(len(src)-start-1, p.meters.block.Maximum)+1]
	resumes := 0 // the header is known to go on at least to here
	for pos < len(src) {
		first := src[pos]
		if first == '\r' || first == '\n' {
			return p.nextLine(pos), nil
		}
		if first == '-' && p.atDelimiter(pos) {
			break
		}
		end := lineEnd(window, pos)
		nameEnd, value, isField := 0, 0, false
		if !isBlank(first) {
			nameEnd, value, isField = fieldName(src[pos:min(len(src), end+p.meters.field.Maximum)])
		}
		switch {
		case isField:
			if err := p.meters.fields.reach(len(p.fields)+1, pos); err != nil {
				return 0, err
			}
			p.fields = append(p.fields, field{start: pos, nameEnd: pos + nameEnd, value: pos + value, kind: kindOf(src[pos : pos+nameEnd])})
		case len(p.fields) == 0:
			*repairs |= missingBlankLine
			return pos, nil
		default:
			if !isBlank(first) {
				if pos >= resumes && !p.breaksOff(pos) {
					if resumes = p.nextKnownField(pos); resumes < 0 {
						*repairs |= missingBlankLine
						return pos, nil
					}
				}
				*repairs |= malformedHeader
			}
			p.fields[len(p.fields)-1].folded = true
		}
		f := &p.fields[len(p.fields)-1]
		pos = p.nextLine(end)
		f.end, f.next = end, pos
		if err := p.meters.field.reach(end-f.start, f.start); err != nil {
			return 0, err
		}
		if err := p.meters.block.reach(pos-start, f.start); err != nil {
			return 0, err
		}
		if src[pos-1] == '\r' || pos-end > 2 {
			*repairs |= bareCR
		}
	}
	return pos, nil
}

// breaksOff reports whether the line before pos stops in the middle of a field.
func (p *parser) breaksOff(pos int) bool {
	if p.src[pos-1] == '\r' && !p.crOnly {
		return true
	}
	last := &p.fields[len(p.fields)-1]
	switch p.src[last.end-1] {
	case ';':
		return last.kind == kindType || last.kind == kindDisposition
	case ',':
		return last.kind >= kindFrom && last.kind <= kindBcc
	}
	return false
}

// nextKnownField returns the start of the next line that is surely a field,
// or -1 if the header would end first. It tells a fold that lost its indent
// from a body that lacks its blank line, so that one bad line cannot hide the
// Bcc or Content-Type below it.
func (p *parser) nextKnownField(pos int) int {
	window := p.src[:pos+min(len(p.src)-pos, p.meters.block.Maximum)]
	for pos < len(window) {
		end := lineEnd(window, pos)
		if end == pos || window[pos] == '-' && p.atDelimiter(pos) {
			break
		}
		if line := window[pos:end]; len(line) >= len("to:") {
			if n, _, ok := fieldName(line); ok && (is(line[:2], "x-") || kindOf(line[:n]) != kindUnknown) {
				return pos
			}
		}
		pos = p.nextLine(end)
	}
	return -1
}

// readTopHeader finds the message in the input and reads its header into p.fields.
func (p *parser) readTopHeader(repairs *faults) (start, body int, err error) {
	if err := p.meters.input.reach(len(p.src), p.meters.input.Maximum); err != nil {
		return 0, 0, p.locate(err, -1, 1)
	}
	start = p.skipEnvelope(0)
	if cause, ok := wrapper(p.src[start:]); ok {
		return 0, 0, &InvalidError{cause}
	}
	if _, _, ok := fieldName(p.src[start:]); !ok {
		// Some programs save a title above the header.
		known := p.nextKnownField(start)
		if known < 0 || bytes.IndexByte(p.src[start:known], 0) >= 0 {
			return 0, 0, &InvalidError{headerless(p.src[start:])}
		}
		start, *repairs = known, malformedHeader
	}
	body, tooLarge := p.readHeader(start, repairs)
	if tooLarge != nil {
		return 0, 0, p.locate(tooLarge, -1, 1)
	}
	for _, f := range p.fields {
		if f.kind != kindUnknown {
			return start, body, nil
		}
	}
	return 0, 0, &InvalidError{CauseNoHeader}
}

// appendUnfolded appends b without its line ends (RFC 5322 §2.2.3). A line
// that lost its indent gets a space.
func appendUnfolded(dst, b []byte) []byte {
	for {
		end := lineEnd(b, 0)
		dst = append(dst, b[:end]...)
		for end < len(b) && (b[end] == '\r' || b[end] == '\n') {
			end++
		}
		if b = b[end:]; len(b) == 0 {
			return dst
		}
		if !isBlank(b[0]) {
			dst = append(dst, ' ')
		}
	}
}

// unfolded returns the value of f, which is valid until the next call.
func (p *parser) unfolded(f *field) []byte {
	value := trimSpace(p.src[f.value:f.end])
	if !f.folded {
		return value
	}
	p.value = appendUnfolded(p.value[:0], value)
	return p.value
}
