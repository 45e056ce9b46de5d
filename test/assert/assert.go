// Package assert holds the checks that unit tests and suites share.
package assert

import (
	"fmt"
	"strings"
)

// T is what *testing.T, *testing.B and *rapid.T have in common.
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// NoError stops the test unless err is nil.
func NoError(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal fails the test, which goes on, unless got is want.
func Equal[V comparable](t T, what string, got, want V) {
	t.Helper()
	if err := Mismatch(what, got, want); err != nil {
		t.Errorf("%v", err)
	}
}

// Contains stops the test unless the text holds each phrase.
func Contains(t T, text string, phrases ...string) {
	t.Helper()
	NoError(t, Missing(text, phrases...))
}

// Mismatch is Equal as an error, for a condition that is polled.
func Mismatch[V comparable](what string, got, want V) error {
	if got != want {
		return fmt.Errorf("%s is %#v, want %#v", what, got, want)
	}
	return nil
}

// Missing is Contains as an error, for a condition that is polled.
func Missing(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
	return nil
}
