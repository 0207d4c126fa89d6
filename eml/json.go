package eml

import (
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"time"
)

// MarshalJSON returns what [Message.AppendJSON] appends.
func (m Message) MarshalJSON() ([]byte, error) { return m.AppendJSON(nil), nil }

// AppendJSON appends the message as a JSON object, hashing its attachments.
// It is several times quicker than going through encoding/json, and does not
// escape HTML. Package encoding/json reads the result back into a Message.
func (m *Message) AppendJSON(dst []byte) []byte { return m.AppendJSONWith(dst, nil) }

// AppendJSONWith is AppendJSON with more members in each attachment: extend
// appends them, each after a comma, such as `,"url":"…"`.
func (m *Message) AppendJSONWith(dst []byte, extend func(dst []byte, index int) []byte) []byte {
	text := len(m.Text) + len(m.HTML)
	dst = slices.Grow(dst, text+text/8+128*len(m.Headers)+256*len(m.Attachments)+1024)
	dst = m.appendHeaderMembers(dst)
	dst = appendMember(dst, `,"text":`, m.Text)
	dst = appendMember(dst, `,"html":`, m.HTML)
	return m.appendPartMembers(dst, extend)
}

// WriteJSON writes what AppendJSON appends. It encodes the text and the HTML a
// piece at a time, since escapes can make them six times as long.
func (m *Message) WriteJSON(w io.Writer) error {
	const piece = 64 << 10
	pending := m.appendHeaderMembers(nil)
	for _, member := range []struct{ key, text string }{{`,"text":"`, m.Text}, {`,"html":"`, m.HTML}} {
		pending = append(pending, member.key...)
		text := member.text
		for ; len(text) > piece; text = text[piece:] {
			pending = appendEscaped(pending, text[:piece])
			if _, err := w.Write(pending); err != nil {
				return err
			}
			pending = pending[:0]
		}
		pending = append(appendEscaped(pending, text), '"')
	}
	_, err := w.Write(m.appendPartMembers(pending, nil))
	return err
}

// appendHeaderMembers opens the object.
func (m *Message) appendHeaderMembers(dst []byte) []byte {
	dst = appendMember(dst, `{"subject":`, m.Subject)
	dst = appendMember(dst, `,"message_id":`, m.MessageID)
	if m.Date == nil {
		dst = append(dst, `,"date":null`...)
	} else {
		dst = append(m.Date.AppendFormat(append(dst, `,"date":"`...), time.RFC3339), '"')
	}
	dst = appendList(dst, `,"from":`, m.From, appendAddress)
	dst = appendList(dst, `,"to":`, m.To, appendAddress)
	dst = appendList(dst, `,"cc":`, m.Cc, appendAddress)
	dst = appendList(dst, `,"bcc":`, m.Bcc, appendAddress)
	dst = appendList(dst, `,"reply_to":`, m.ReplyTo, appendAddress)
	dst = appendList(dst, `,"in_reply_to":`, m.InReplyTo, appendString)
	dst = appendList(dst, `,"references":`, m.References, appendString)
	return appendList(dst, `,"headers":`, m.Headers, func(dst []byte, h Header) []byte {
		return append(appendMember(appendMember(dst, `{"name":`, h.Name), `,"value":`, h.Value), '}')
	})
}

// appendPartMembers closes the object.
func (m *Message) appendPartMembers(dst []byte, extend func(dst []byte, index int) []byte) []byte {
	index := 0
	dst = appendList(dst, `,"attachments":`, m.Attachments, func(dst []byte, a Attachment) []byte {
		dst = appendMember(dst, `{"filename":`, a.Filename)
		dst = appendMember(dst, `,"content_type":`, a.ContentType)
		dst = strconv.AppendInt(append(dst, `,"size":`...), int64(a.Size), 10)
		dst = appendMember(dst, `,"sha256":`, a.Sum())
		dst = appendMember(dst, `,"content_id":`, a.ContentID)
		dst = strconv.AppendBool(append(dst, `,"inline":`...), a.Inline)
		if extend != nil {
			dst = extend(dst, index)
		}
		index++
		return append(dst, '}')
	})
	dst = appendList(dst, `,"defects":`, m.Defects, func(dst []byte, d Defect) []byte {
		return append(appendMember(appendMember(dst, `{"code":`, d.Code), `,"part":`, d.Part), '}')
	})
	return append(dst, '}')
}

func appendAddress(dst []byte, a Address) []byte {
	return append(appendMember(appendMember(dst, `{"name":`, a.Name), `,"address":`, a.Address), '}')
}

func appendList[T any](dst []byte, key string, list []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(append(dst, key...), '[')
	for i, item := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(dst, item)
	}
	return append(dst, ']')
}

func appendMember(dst []byte, key, value string) []byte {
	return appendString(append(dst, key...), value)
}

// jsonEscapes holds what each byte becomes in a string (RFC 8259 §7): up to
// six bytes, with their count in the top byte.
var jsonEscapes = func() (escapes [256]uint64) {
	short := map[byte]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}
	for i := range escapes {
		c := byte(i)
		text, ok := short[c]
		if !ok {
			if text = string([]byte{c}); c < ' ' {
				text = `\u00` + hex.EncodeToString([]byte{c})
			}
		}
		var packed [8]byte
		packed[7] = byte(copy(packed[:], text))
		escapes[i] = word(packed[:])
	}
	return escapes
}()

// appendString appends s, which is valid UTF-8, as a JSON string.
func appendString(dst []byte, s string) []byte {
	return append(appendEscaped(append(dst, '"'), s), '"')
}

// appendEscaped changes only ASCII, so s may start or end within a character.
func appendEscaped(dst []byte, s string) []byte {
	const piece, longestEscape = 128, len(`\u0000`)
	for len(s) > 0 {
		size := min(len(s), piece)
		if room := longestEscape*size + 8; cap(dst)-len(dst) < room {
			dst = slices.Grow(dst, escapedSize(s)+room+longestEscape*piece)
		}
		dst = dst[:len(dst)+escape(dst[len(dst):cap(dst)], s[:size])]
		s = s[size:]
	}
	return dst
}

func escapedSize(s string) (size int) {
	for i := range len(s) {
		size += int(jsonEscapes[s[i]] >> 56)
	}
	return size
}

func escape(out []byte, s string) (n int) {
	for len(s) > 0 {
		group := s[:min(len(s), 8)]
		s = s[len(group):]
		if len(group) == 8 {
			if w := word([]byte(group)); below(w, ' ')|equal(w, '"')|equal(w, '\\') == 0 {
				binary.LittleEndian.PutUint64(out[n:], w)
				n += 8
				continue
			}
		}
		for i := range len(group) {
			escaped := jsonEscapes[group[i]]
			binary.LittleEndian.PutUint64(out[n:], escaped)
			n += int(escaped >> 56)
		}
	}
	return n
}
