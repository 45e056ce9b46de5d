package harness

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// New starts a daemon for one test; that takes about half a second. When the
// test ends, anything that a container left behind fails it.
func New(t testing.TB, options Options) Bed {
	t.Helper()
	d, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			if err := d.AwaitNoLeaks(); err != nil {
				t.Error(err)
			}
		}
		if t.Failed() && d.Containerd != nil {
			t.Logf("containerd's log ends:\n%s", lastLines(d.Containerd.Log(), 15))
		}
		if err := d.Stop(); err != nil {
			t.Error(err)
		}
	})
	return d.Bed()
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// Await polls until check returns nil. Past the limit it returns check's error.
func Await(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", limit, err)
		}
		time.Sleep(pause)
	}
}

// Eventually stops the test unless check returns nil within a minute.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := Await(time.Minute, check); err != nil {
		t.Fatal(err)
	}
}
