//go:build !e2e

package sandbox_test

import (
	"flag"
	"log"
	"testing"
)

// TestMain leaves the examples, which need a containerd, to 'make test-cli'.
func TestMain(m *testing.M) {
	if err := flag.Set("test.skip", "^Example"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
