package sendmail

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/postern-relay/postern/eml"
)

const localName = `[\pL\pN_][\pL\pN_.+$-]*`

var (
	// listItem fits one address of a list, or a group's name with its colon
	// (RFC 5322 §3.4). Quotes, comments and brackets may hold commas.
	listItem = regexp.MustCompile(`(?s)(?:"(?:[^"\\]|\\.)*"|\([^)]*\)|<[^>]*>|[^,;:])+:?`)

	// bareName fits "root", "root (Cron Daemon)" and "Cron <root>". Its last
	// group follows the name.
	bareName = []*regexp.Regexp{
		regexp.MustCompile(`(?s)^(\s*` + localName + `)(\s*(?:\(.*\)\s*)?)$`),
		regexp.MustCompile(`(?s)^(.*<` + localName + `)(>\s*)$`),
	}
)

// qualify adds a domain to each address of a list that has none.
func qualify(list, domain string) string {
	return listItem.ReplaceAllStringFunc(list, func(item string) string {
		for _, pattern := range bareName {
			if parts := pattern.FindStringSubmatch(item); parts != nil {
				return parts[1] + "@" + domain + parts[2]
			}
		}
		return item
	})
}

// parseArgument returns the one or more addresses in a command-line argument.
func parseArgument(argument, domain string) ([]string, error) {
	if !strings.ContainsFunc(argument, unicode.IsControl) {
		header, err := eml.Scan([]byte("To: " + qualify(argument, domain) + "\n\n"))
		if err == nil && len(header.To) > 0 {
			return addressesOf(header.To), nil
		}
	}
	return nil, fmt.Errorf("%q is not an e-mail address", argument)
}

func addressesOf(mailboxes []eml.Address) []string {
	addresses := make([]string, len(mailboxes))
	for i, mailbox := range mailboxes {
		addresses[i] = mailbox.Address
	}
	return addresses
}

func distinct(addresses []string) []string {
	seen := make(map[string]bool, len(addresses))
	return slices.DeleteFunc(addresses, func(address string) bool {
		repeated := seen[address]
		seen[address] = true
		return repeated
	})
}
