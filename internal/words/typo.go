package words

const (
	maxSlips       = 2
	maxSuggestions = 3
)

// nearest returns the few words of all that typed is most likely meant as.
func nearest(typed string, all []string) []string {
	var near []string
	fewest := maxSlips
	for _, word := range all {
		switch n := slips(typed, word, fewest); {
		case n < fewest:
			near, fewest = []string{word}, n
		case n == fewest && len(near) < maxSuggestions:
			near = append(near, word)
		}
	}
	return near
}

// slips counts the letters that must be added, dropped, changed or swapped
// with a neighbour to make b of a. It gives up with limit+1.
func slips(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || limit == 0 {
		return min(len(a)+len(b), limit+1)
	}
	rest := min(slips(a[1:], b, limit-1), slips(a, b[1:], limit-1), slips(a[1:], b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rest = min(rest, slips(a[2:], b[2:], limit-1))
	}
	return 1 + rest
}
