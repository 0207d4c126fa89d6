//go:build !linux

package disk

// Erase implements [File].
func (f OSFile) Erase(offset, length int64) error { return f.writeZeros(offset, length) }
