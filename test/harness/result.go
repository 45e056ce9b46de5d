package harness

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// A Result is how a command ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	// Status is the exit status, 128 plus the signal, or -1 when Err is set.
	Status int
	// Err says that the command did not start, or timed out.
	Err  error
	Took time.Duration
}

func (r Result) String() string {
	outcome := fmt.Sprintf("status %d", r.Status)
	if r.Err != nil {
		outcome = r.Err.Error()
	}
	return fmt.Sprintf("%q: %s\nstdout: %.4000s\nstderr: %.4000s", r.Args, outcome, r.Stdout, r.Stderr)
}

// Failure is nil if the command exited with status 0.
func (r Result) Failure() error {
	if r.Status != 0 {
		return errors.New(r.String())
	}
	return nil
}

// OK stops the test unless the status is 0, and returns the trimmed output.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	return r.Exits(t, 0)
}

// Exits stops the test unless the status is the one given, and returns the
// trimmed output.
func (r Result) Exits(t testing.TB, status int) string {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want status %d from %v", status, r)
	}
	return strings.TrimSpace(r.Stdout)
}

// Prints stops the test unless the status is 0 and the trimmed output is want.
func (r Result) Prints(t testing.TB, want string) {
	t.Helper()
	if r.OK(t) != want {
		t.Fatalf("want output %q from %v", want, r)
	}
}

// Fails stops the test unless the command ended with a status other than 0 and
// printed each phrase, on either stream. A silent failure is for Exits.
func (r Result) Fails(t testing.TB, phrase string, more ...string) {
	t.Helper()
	if r.Status <= 0 {
		t.Fatalf("want a failure from %v", r)
	}
	// nerdctl logs its errors as quoted strings.
	output := strings.ReplaceAll(r.Stdout+r.Stderr, `\"`, `"`)
	for _, phrase := range append([]string{phrase}, more...) {
		if strings.Trim(phrase, ": ") == "" {
			t.Fatalf("the phrase %q would match any failure", phrase)
		}
		if !strings.Contains(output, phrase) {
			t.Fatalf("want %q from %v", phrase, r)
		}
	}
}
