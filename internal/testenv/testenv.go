// Package testenv finds the real programs that tests run against. A test whose
// program is missing is skipped, and says so; with POSTERN_TEST_ALL=1 it fails.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// Missing ends a test that cannot run without what is described.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("POSTERN_TEST_ALL") == "1" {
		t.Fatalf("POSTERN_TEST_ALL is set, and this test needs %s", what)
	}
	announce(what)
	t.Skipf("left out: needs %s", what)
}

var announced sync.Map

// announce writes to the terminal itself, as "go test ./..." hides all that a
// passing package prints.
func announce(what string) {
	if _, again := announced.LoadOrStore(what, true); again {
		return
	}
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintf(terminal, "%s: left out the tests that need %s\n", filepath.Base(os.Args[0]), what)
		terminal.Close()
	}
}

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	// Debian keeps servers outside an ordinary user's PATH.
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	for _, candidate := range append([]string{name, "/usr/sbin/" + name}, postgres...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, "the program "+name)
	return ""
}

// Eventually waits until done reports true. Its deadline only ends a test that
// has already gone wrong, so it is far longer than anything should take.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
