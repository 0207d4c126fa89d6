package eml

import "math/bits"

// faults is the set of repairs made to one part.
type faults uint32

const (
	malformedHeader faults = 1 << iota
	missingBlankLine
	bareCR
	duplicateHeader
	invalidContentType
	invalidParameter
	duplicateParameter
	missingBoundary
	missingClosingBoundary
	unknownEncoding
	invalidBase64
	invalidQuotedPrintable
	invalidUUEncode
	unknownCharset
	invalidText
	invalidAddress
	invalidDate
	enclosedNotRead
)

var defectCodes = [...]string{
	"malformed_header",
	"missing_blank_line",
	"bare_cr_in_header",
	"duplicate_header",
	"invalid_content_type",
	"invalid_parameter",
	"duplicate_parameter",
	"missing_boundary",
	"missing_closing_boundary",
	"unknown_transfer_encoding",
	"invalid_base64",
	"invalid_quoted_printable",
	"invalid_uuencode",
	"unknown_charset",
	"invalid_text",
	"invalid_address",
	"invalid_date",
	"enclosed_message_not_read",
}

func (f faults) appendDefects(list []Defect, part string) []Defect {
	for ; f != 0; f &= f - 1 {
		list = append(list, Defect{Code: defectCodes[bits.TrailingZeros32(uint32(f))], Part: part})
	}
	return list
}
