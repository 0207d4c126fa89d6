package preview

// inertElement reports whether an element only lays out or styles its content.
// None of them but style changes how a browser reads the markup that follows.
func inertElement(name string) bool {
	switch name {
	case "a", "abbr", "address", "article", "aside", "b", "bdi", "bdo", "big", "blockquote", "body", "br",
		"caption", "center", "cite", "code", "col", "colgroup", "dd", "del", "details", "dfn", "div", "dl", "dt",
		"em", "figcaption", "figure", "font", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "html",
		"i", "img", "ins", "kbd", "li", "main", "mark", "nav", "nobr", "ol", "p", "pre", "q", "rp", "rt", "ruby",
		"s", "samp", "section", "small", "span", "strike", "strong", "style", "sub", "summary", "sup",
		"table", "tbody", "td", "tfoot", "th", "thead", "time", "tr", "tt", "u", "ul", "var", "wbr":
		return true
	}
	return false
}

// inertAttribute reports whether an attribute can hold neither code nor an address.
func inertAttribute(name string) bool {
	switch name {
	case "align", "alt", "aria-hidden", "aria-label", "bgcolor", "border", "bordercolor", "cellpadding", "cellspacing",
		"class", "clear", "color", "colspan", "dir", "face", "height", "hidden", "hspace", "id", "lang", "link", "media",
		"noshade", "nowrap", "open", "reversed", "role", "rowspan", "rules", "scope", "size", "span", "start",
		"text", "title", "type", "valign", "value", "vspace", "width":
		return true
	}
	return false
}
