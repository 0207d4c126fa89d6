package console

import "net/http"

const (
	basePolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "

	pagePolicy = basePolicy + "style-src 'self'; img-src 'self'"

	// A frame's srcdoc inherits the policy of its page, so a page that shows
	// the HTML of an e-mail must allow the styles and images within it.
	previewPolicy = basePolicy + "style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)

// protect sets the headers of every answer.
func protect(h http.Header) {
	h.Set("Content-Security-Policy", pagePolicy)
	h.Set("Cache-Control", "no-store")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin") // under no-referrer, forms would send no Origin to check
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-DNS-Prefetch-Control", "off")
}
