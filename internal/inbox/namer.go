package inbox

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
)

// A namer finds free names in one folder. It asks the file system, which alone
// knows what it takes for the same name: by case, by normal form, or 8.3.
type namer struct {
	dir *os.Root
	// tried counts the choices found taken, lest many entries of one name
	// take quadratic time.
	tried map[string]int
}

func newNamer(dir *os.Root) namer { return namer{dir, map[string]int{}} }

// take calls use with the free name nearest to wanted, and with the next if
// that is taken meanwhile.
func (n namer) take(wanted string, use func(name string) error) (string, error) {
	if runtime.GOOS != "windows" {
		name, err := n.takeLike(safeName(wanted), use)
		if !isBadName(err) {
			return name, err
		}
	}
	return n.takeLike(portableName(wanted), use)
}

func (n namer) takeLike(base string, use func(name string) error) (string, error) {
	for ; ; n.tried[base]++ {
		name := numbered(base, n.tried[base]+1)
		if _, err := n.dir.Lstat(name); err == nil {
			continue
		}
		if err := use(name); !errors.Is(err, fs.ErrExist) {
			return name, err
		}
	}
}
