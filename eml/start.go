package eml

import "bytes"

// readTopHeader finds the message in the input and reads its header into p.fields.
func (p *parser) readTopHeader(repairs *faults) (start, body int, err error) {
	if err := p.meters.input.reach(len(p.src), p.meters.input.Maximum); err != nil {
		return 0, 0, p.locate(err, -1, 1)
	}
	start = p.skipEnvelope(0)
	if cause, ok := wrapper(p.src[start:]); ok {
		return 0, 0, &InvalidError{cause}
	}
	if _, _, ok := fieldName(p.src[start:]); !ok || beginsWithDashes(p.src[start:]) {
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
