package eml

import (
	"slices"
	"strings"
)

// A Layout locates the top-level header in the input.
type Layout struct {
	Start  int     // the first field, after any BOM, blank lines, mbox line and title
	Fields []Field // they cover input[Start:End] without gaps
	End    int     // after the last field's line end
	Body   int     // after the blank line, if there is one

	// Titled says that a title, which is any other text, comes before Start.
	Titled bool

	raw []byte
}

// A Field is input[Start:End], with its folds and its last line end.
type Field struct {
	Name       string
	Start, End int
}

// Split reads only the top-level header, as [Parse] does and within the
// default [Limits].
func Split(raw []byte) (*Layout, error) {
	p := newParser(raw, Limits{})
	defer p.release()
	start, body, err := p.readTopHeader(new(faults))
	if err != nil {
		return nil, err
	}
	l := &Layout{Start: start, Fields: make([]Field, len(p.fields)), Body: body, Titled: start > p.skipEnvelope(0), raw: raw}
	for i, f := range p.fields {
		l.Fields[i] = Field{Name: string(raw[f.start:f.nameEnd]), Start: f.start, End: f.next}
		l.End = f.next
	}
	return l, nil
}

// Get returns the value of the first field with this name in any letter case,
// unfolded and trimmed but not decoded.
func (l *Layout) Get(name string) (value string, ok bool) {
	for _, f := range l.Fields {
		if strings.EqualFold(f.Name, name) {
			return string(appendUnfolded(nil, trimSpace(l.value(f)))), true
		}
	}
	return "", false
}

// AppendHeader appends the fields, except those named in omit in any letter
// case. It adds no blank line.
//
// A well-formed header with CRLF line ends is copied byte for byte. Any other
// is mended so that every reader finds the fields that this package found:
// lines end in CRLF, blanks before a colon and lines of only blanks are
// dropped, and a line that is no field is indented.
func (l *Layout) AppendHeader(dst []byte, omit ...string) []byte {
	for _, f := range l.Fields {
		if slices.ContainsFunc(omit, func(name string) bool { return strings.EqualFold(name, f.Name) }) {
			continue
		}
		dst = append(append(dst, f.Name...), ':')
		value := l.value(f)
		end := lineEnd(value, 0)
		dst = append(append(dst, value[:end]...), "\r\n"...)
		for end < len(value) {
			start := end + 1
			end = lineEnd(value, start)
			line := value[start:end]
			if len(trimSpace(line)) == 0 {
				continue
			}
			if !isBlank(line[0]) {
				dst = append(dst, ' ')
			}
			dst = append(append(dst, line...), "\r\n"...)
		}
	}
	return dst
}

func (l *Layout) value(f Field) []byte {
	_, value, _ := fieldName(l.raw[f.Start:f.End])
	return l.raw[f.Start+value : f.End]
}
