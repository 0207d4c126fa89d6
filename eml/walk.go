package eml

import (
	"errors"
	"strings"
)

// A node is a part and what the parser needs to decode it later.
type node struct {
	Part
	parent, ordinal int
	transfer        transfer
	disposition     disposition
	contentID       string
	inline          bool
	faults          faults
}

// A place is the position in the tree of the entity about to be read.
type place struct {
	parent, ordinal, depth int
	holder                 string // the parent's media type
	enclosed               bool   // somewhere inside an attached message

	// Below a multipart/alternative, a branch shows either text or HTML, and
	// its first body part decides which (RFC 8621 §4.1.4).
	inAlternative bool
	branch        Role
}

// inside returns the place before the first child of the node at index.
func (at *place) inside(index int, mediaType string) place {
	inner := *at
	inner.parent, inner.ordinal, inner.depth, inner.holder = index, 0, at.depth+1, mediaType
	inner.inAlternative = at.inAlternative || mediaType == "multipart/alternative"
	return inner
}

// walk finds every part and enforces all limits but that on decoded bytes.
func (p *parser) walk() error {
	var repairs faults
	start, body, err := p.readTopHeader(&repairs)
	if err != nil {
		return err
	}
	at := place{parent: -1, ordinal: 1, depth: 1}
	if err := p.admit(start, &at); err != nil {
		return err
	}
	p.top = append(p.top, p.fields...)
	_, err = p.content(start, body, repairs, &at)
	return err
}

// admit counts an entity before any work is done on it.
func (p *parser) admit(start int, at *place) error {
	err := p.meters.depth.reach(at.depth, start)
	if err == nil {
		err = p.meters.parts.reach(len(p.nodes)+1, start)
	}
	if err != nil {
		return p.locate(err, at.parent, at.ordinal)
	}
	return nil
}

// entity reads the next child of at.parent, and returns the delimiter that ends it.
func (p *parser) entity(start int, at *place) (delimiter, error) {
	at.ordinal++
	if err := p.admit(start, at); err != nil {
		return delimiter{}, err
	}
	var repairs faults
	body, err := p.readHeader(start, &repairs)
	if err != nil {
		return delimiter{}, p.locate(err, at.parent, at.ordinal)
	}
	return p.content(start, body, repairs, at)
}

// content reads what follows the header in p.fields.
func (p *parser) content(start, body int, repairs faults, at *place) (delimiter, error) {
	index := len(p.nodes)
	p.nodes = append(p.nodes, node{
		Part:   Part{Depth: at.depth, Start: start, Body: body},
		parent: at.parent, ordinal: at.ordinal, faults: repairs,
	})
	n := &p.nodes[index]
	boundary := p.readMIMEFields(n, at)

	if strings.HasPrefix(n.ContentType, "multipart/") {
		return p.multipart(index, boundary, at)
	}
	if err := p.assignRole(n, at); err != nil {
		return delimiter{}, err
	}
	if n.ContentType == "message/rfc822" || n.ContentType == "message/global" {
		return p.enclosure(index, at)
	}
	d := p.nextDelimiter(body)
	n.End = p.contentEnd(body, d)
	return d, nil
}

func (p *parser) multipart(index int, boundary []byte, at *place) (delimiter, error) {
	n := &p.nodes[index]
	body, level := n.Body, len(p.open.stack)
	if len(boundary) > 0 {
		p.open.push(boundary)
	}
	d := p.nextDelimiter(body)
	var err error
	if d.level != level || d.closing {
		// With no parts to show, the reader is best served by the text itself.
		n.faults |= missingBoundary
		n.ContentType, n.End = "text/plain", p.contentEnd(body, d)
		err = p.assignRole(n, at)
	} else {
		n.Role = RoleContainer
		if at.enclosed {
			n.Role = RoleEnclosed
		}
		inner := at.inside(index, n.ContentType)
		// A delimiter with nothing after it was meant to be the closing one.
		for err == nil && d.level == level && !d.closing && skipSpace(p.src, d.next) < len(p.src) {
			d, err = p.entity(d.next, &inner)
		}
		if !d.closing || d.level != level {
			p.nodes[index].faults |= missingClosingBoundary
		}
	}
	if err != nil {
		return d, err
	}
	if len(boundary) > 0 {
		p.open.pop()
	}
	if d.level == level {
		d = p.nextDelimiter(d.next) // skip the epilogue
	}
	if n = &p.nodes[index]; n.faults&missingBoundary == 0 {
		n.End = p.contentEnd(body, d)
	}
	return d, nil
}

// enclosure walks an attached message, whose parts count against the limits.
func (p *parser) enclosure(index int, at *place) (delimiter, error) {
	n := &p.nodes[index]
	body, inner := n.Body, at.inside(index, n.ContentType)
	inner.enclosed = true
	if n.transfer == identity {
		start, _ := p.mboxLine(body)
		d, err := p.entity(start, &inner)
		p.nodes[index].End = p.contentEnd(body, d)
		return d, err
	}

	d := p.nextDelimiter(body)
	n.End = p.contentEnd(body, d)
	// Each layer of encoding costs a pass and a copy, so together the layers
	// get one message's worth. The outermost always fit.
	if at.enclosed && p.unpacked+n.End-body > p.meters.input.Maximum {
		n.faults |= enclosedNotRead
		return d, nil
	}
	p.unpacked += n.End - body
	outer := p.source
	decoded, _ := n.transfer.decodeAll(nil, p.src[body:n.End], p.chunks)
	p.source = newSource(decoded)
	start, _ := p.mboxLine(0)
	_, err := p.entity(start, &inner)
	p.source = outer
	if tooLarge, ok := errors.AsType[*LimitError](err); ok {
		tooLarge.Offset = body
	}
	return d, err
}

// assignRole decides whether a leaf is body text or an attachment.
func (p *parser) assignRole(n *node, at *place) error {
	if n.Role = at.role(n); n.Role != RoleAttachment {
		return nil
	}
	n.inline = n.disposition == dispositionInline ||
		n.disposition == dispositionNone && at.holder == "multipart/related" && n.contentID != ""
	if err := p.meters.attachments.reach(p.meters.attachments.Used+1, n.Start); err != nil {
		return p.locate(err, at.parent, at.ordinal)
	}
	return nil
}

// role follows RFC 8621 §4.1.4, except that media are always attachments.
func (at *place) role(n *node) Role {
	var role Role
	switch {
	case at.enclosed:
		return RoleEnclosed
	case n.disposition == dispositionAttachment,
		at.ordinal > 1 && (at.holder == "multipart/related" || n.Filename != ""):
		return RoleAttachment
	case n.ContentType == "text/plain":
		role = RoleText
	case n.ContentType == "text/html":
		role = RoleHTML
	default:
		return RoleAttachment
	}
	if at.branch != "" && at.branch != role {
		return RoleAttachment
	}
	if at.inAlternative && at.holder != "multipart/alternative" {
		at.branch = role
	}
	return role
}
