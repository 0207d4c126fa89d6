package eml

// A field locates one header field in the source.
type field struct {
	start, nameEnd int
	value, end     int // after the colon; before the last line end
	next           int // after the last line end
	kind           kind
	folded         bool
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
		if beginsWithDashes(src[pos:]) { // a delimiter, perhaps of the boundary that this header declares
			if p.delimiterAt(pos).level < 0 {
				*repairs |= missingBlankLine
			}
			break
		}
		end := lineEnd(window, pos)
		nameEnd, value, isField := 0, 0, false
		if !isBlank(first) {
			nameEnd, value, isField = fieldName(src[pos : end+min(len(src)-end, p.meters.field.Maximum)])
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

// maxStrayLines bounds the lines that one message can make the parser read twice.
const maxStrayLines = 10_000

// nextKnownField returns the start of the next line that is surely a field,
// or -1 if the header would end first. It tells a fold that lost its indent
// from a body that lacks its blank line, so that one bad line cannot hide the
// Bcc or Content-Type below it.
func (p *parser) nextKnownField(pos int) int {
	window := p.src[:pos+min(len(p.src)-pos, p.meters.block.Maximum)]
	for start := pos; pos < len(window) && p.strayLines < maxStrayLines; p.strayLines++ {
		end := lineEnd(window, pos)
		if end == pos || pos > start && beginsWithDashes(window[pos:]) {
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
