package eml

// zoneHours knows the names of RFC 5322 §4.3 and common ones that are not
// ambiguous. Any other counts as UTC, as that section asks.
func zoneHours(name string) (hours int, ok bool) {
	switch name {
	case "hst":
		return -10, true
	case "akst":
		return -9, true
	case "pst", "akdt":
		return -8, true
	case "mst", "pdt":
		return -7, true
	case "cst", "mdt":
		return -6, true
	case "est", "cdt":
		return -5, true
	case "edt":
		return -4, true
	case "ut", "utc", "gmt", "z":
		return 0, true
	case "cet", "met", "mez", "bst", "west":
		return 1, true
	case "cest", "mest", "mesz", "eet", "sast":
		return 2, true
	case "eest", "msk":
		return 3, true
	case "hkt", "sgt", "awst":
		return 8, true
	case "jst", "kst":
		return 9, true
	case "aest":
		return 10, true
	case "aedt":
		return 11, true
	case "nzst":
		return 12, true
	case "nzdt":
		return 13, true
	}
	return 0, false
}

// abbreviateZone shortens the American zone that b begins with, if Windows spelt one out.
func abbreviateZone(b []byte) []byte {
	region, end := token(b, 0)
	season, _ := token(b, skipSpace(b, end))
	if (is(region, "eastern") || is(region, "central") || is(region, "mountain") || is(region, "pacific")) &&
		(is(season, "standard") || is(season, "daylight")) {
		return appendLower(nil, []byte{region[0], season[0], 't'})
	}
	return nil
}
