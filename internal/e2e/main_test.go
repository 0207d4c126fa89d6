package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// checkout is the module's root, as seen from the tests' directory.
const checkout = "../.."

var buildOnce func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "postern-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	buildOnce = sync.OnceValues(func() (string, error) { return build(dir) })
	m.Run()
}

// binary returns the path of the postern under test.
func binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(dir string) (string, error) {
	if given := os.Getenv("POSTERN"); given != "" {
		return filepath.Abs(given)
	}
	path := filepath.Join(dir, "postern")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/postern")
	cmd.Dir = checkout
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", errors.Join(fmt.Errorf("building postern:\n%s", out), err)
	}
	return path, listSources()
}

// listSources ties the results that "go test" caches to the binary's sources.
// It sees what a test opens, but not what a test's child process does.
func listSources() error {
	return fs.WalkDir(os.DirFS(checkout), ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}
