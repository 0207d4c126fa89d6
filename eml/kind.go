package eml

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
	for i, c := range name {
		buf[i] = c | 0x20 // right for letters and the dash, and no other byte of a name becomes one
	}
	switch string(buf[:len(name)]) {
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
