package sendmail

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/postern-relay/postern/eml"
)

// localName takes any character beyond ASCII for a letter (RFC 6532 §3.2).
const localName = `[\w[:^ascii:]][\w[:^ascii:].+$-]*`

var (
	// listItem fits one address of a list, or a group's name with its colon
	// (RFC 5322 §3.4). Quotes, comments and brackets may hold commas.
	listItem = regexp.MustCompile(`(?s)(?:"(?:[^"\\]|\\.)*"|\([^)]*\)|<[^>]*>|\[[^]]*]|[^,;:])+:?`)

	// bareName fits "root" and "root (Cron Daemon)", and bracketedName "Cron
	// <root>". The domain belongs between their two groups.
	bareName      = regexp.MustCompile(`(?s)^(\s*` + localName + `)(\s*(?:\(.*\)\s*)?)$`)
	bracketedName = regexp.MustCompile(`(?s)^(.*<` + localName + `)(>\s*)$`)

	// restOfName fits what follows "Doe" in "Doe, Jo <jo@example.com>", which
	// programs write without the quotes that it needs.
	restOfName = regexp.MustCompile(`^,\s*[^\s,;:<"][^,;:<]*<[^>]*@`)
)

// qualify adds a domain to each address of a list that has none.
func qualify(list, domain string) string {
	var out strings.Builder
	copied := 0
	for _, span := range listItem.FindAllStringIndex(list, -1) {
		item, rest := list[span[0]:span[1]], list[span[1]:]
		parts := bracketedName.FindStringSubmatch(item)
		if surname := startsUpper(item) && restOfName.MatchString(rest); parts == nil && !surname {
			parts = bareName.FindStringSubmatch(item)
		}
		if parts != nil {
			end := span[0] + len(parts[1])
			out.WriteString(list[copied:end] + "@" + domain)
			copied = end
		}
	}
	return out.String() + list[copied:]
}

// startsUpper tells a surname from a login name.
func startsUpper(name string) bool {
	return strings.IndexFunc(strings.TrimSpace(name), unicode.IsUpper) == 0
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
