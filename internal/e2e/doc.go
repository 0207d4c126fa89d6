// Package e2e holds the tests that run the real binary, as a user or an
// operator would. They build it once; POSTERN names another to test instead.
package e2e
