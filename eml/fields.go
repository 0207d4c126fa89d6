package eml

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/segmentio/asm/ascii"
)

// Header returns the value of the first top-level field with this name in any
// letter case, or "".
func (m *Message) Header(name string) string {
	for _, h := range m.Headers {
		if strings.EqualFold(h.Name, name) {
			return h.Value
		}
	}
	return ""
}

// summarize reads the top-level fields that [Scan] gives.
func (p *parser) summarize(s *Summary) {
	repairs := &p.nodes[0].faults
	s.Subject = p.strings.keep(p.charsets.decodeWords(p.single(kindSubject), repairs))
	s.MessageID = p.firstID(p.single(kindMessageID), repairs)
	s.From, s.To, s.Cc, s.Bcc = p.addresses(kindFrom), p.addresses(kindTo), p.addresses(kindCc), p.addresses(kindBcc)
}

// describe reads the other top-level fields.
func (p *parser) describe(m *Message) {
	repairs := &p.nodes[0].faults
	if value := p.single(kindDate); len(value) > 0 {
		if date, ok := parseDate(value); ok {
			m.Date = &date
		} else {
			*repairs |= invalidDate
		}
	}
	m.ReplyTo = p.addresses(kindReplyTo)
	m.InReplyTo = p.allIDs(p.single(kindInReplyTo), repairs)
	m.References = p.allIDs(p.single(kindReferences), repairs)
	m.Headers = p.headers(repairs)
}

// single returns the first value of a field that may occur once (RFC 5322 §3.6).
func (p *parser) single(k kind) (value []byte) {
	found := false
	for i := range p.top {
		switch f := &p.top[i]; {
		case f.kind != k:
		case found:
			p.nodes[0].faults |= duplicateHeader
		default:
			value, found = p.unfolded(f), true
		}
	}
	return value
}

func (p *parser) addresses(k kind) []Address {
	r := &p.reader
	r.charsets, r.strings, r.repairs = &p.charsets, &p.strings, &p.nodes[0].faults
	r.list, r.words = []Address{}, r.fewWords[:0]
	found := false
	for i := range p.top {
		if f := &p.top[i]; f.kind == k {
			if found {
				*r.repairs |= duplicateHeader
			}
			found = true
			r.read(p.unfolded(f))
		}
	}
	return r.list
}

// headers decodes every field.
func (p *parser) headers(repairs *faults) []Header {
	block := p.src[p.top[0].start:p.top[len(p.top)-1].end]
	// Question marks are rare in headers, unlike the equals sign before them.
	plain := ascii.Valid(block) && bytes.IndexByte(block, escapeByte) < 0 && !bytes.Contains(block, []byte("?="))
	p.strings.reserve(len(block))
	headers := make([]Header, len(p.top))
	for i := range p.top {
		f := &p.top[i]
		if plain && !f.folded {
			line := p.strings.keep(p.src[f.start:f.end])
			headers[i] = Header{Name: line[:f.nameEnd-f.start], Value: trimSpace(line[f.value-f.start:])}
			continue
		}
		value := p.unfolded(f)
		if !plain {
			value = p.charsets.decodeWords(value, repairs)
		}
		headers[i] = Header{Name: p.strings.keep(p.src[f.start:f.nameEnd]), Value: p.strings.keep(value)}
	}
	return headers
}

// firstID returns the identifier in a Message-ID or Content-ID, with or
// without angle brackets.
func (p *parser) firstID(value []byte, repairs *faults) string {
	value = p.decodedIDs(value, repairs)
	for id := range bracketed(value) {
		return p.idText(id, repairs)
	}
	value = value[skipFiller(value, 0):]
	if end := bytes.IndexAny(value, " \t\r\n"); end >= 0 {
		value = value[:end]
	}
	return p.idText(bytes.Trim(value, "<>"), repairs)
}

func (p *parser) allIDs(value []byte, repairs *faults) []string {
	value = p.decodedIDs(value, repairs)
	ids := make([]string, 0, bytes.Count(value, []byte("<")))
	for id := range bracketed(value) {
		ids = append(ids, p.idText(id, repairs))
	}
	if len(ids) == 0 {
		for id := range bytes.FieldsSeq(value) {
			if bytes.IndexByte(id, '@') > 0 {
				ids = append(ids, p.idText(bytes.Trim(id, "<>,;"), repairs))
			}
		}
	}
	return ids
}

// decodedIDs undoes the encoded words that some programs make of long identifiers.
func (p *parser) decodedIDs(value []byte, repairs *faults) []byte {
	if bytes.HasPrefix(value, []byte("=?")) {
		return p.charsets.decodeWords(value, repairs)
	}
	return value
}

// idText drops the white space that folding puts in long identifiers.
func (p *parser) idText(id []byte, repairs *faults) string {
	if !isPlainWord(id) {
		id = p.charsets.appendRaw(nil, slices.DeleteFunc(bytes.Clone(id), isSpace), repairs)
	}
	return p.strings.keep(id)
}

// bracketed yields what stands between angle brackets, outside comments.
func bracketed(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		open := -1
		for i := 0; i < len(b); i++ {
			switch c := b[i]; {
			case c == '<':
				open = i + 1
			case c == '>' && open >= 0:
				if i > open && !yield(b[open:i]) {
					return
				}
				open = -1
			case c == '(' && open < 0:
				end, _ := skipComment(b, i)
				i = end - 1
			}
		}
	}
}
