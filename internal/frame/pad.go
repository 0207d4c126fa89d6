package frame

import "math/bits"

const paddingFloor = 256

// Pad adds zeros to a plaintext, up to limit at most, so that its length says
// little about its content. Above a floor the rule is Padmé (Nikitin et al.,
// "Reducing Metadata Leakage from Encrypted Files and Communication with
// PURBs", 2019), which adds at most 12%.
func Pad(plaintext []byte, limit int) []byte {
	n := max(len(plaintext), paddingFloor)
	exponent := bits.Len(uint(n)) - 1
	mask := 1<<(exponent-bits.Len(uint(exponent))) - 1
	return append(plaintext, make([]byte, min((n+mask)&^mask, limit)-len(plaintext))...)
}
