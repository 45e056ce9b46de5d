package gvisor

import (
	"os"
	"strings"
	"testing"
)

func TestShippedIsThePinnedVersion(t *testing.T) {
	pins, err := os.ReadFile("../../tools/gvisor/go.mod")
	if err != nil || !strings.Contains(string(pins), "gvisor.dev/gvisor "+Shipped+" ") {
		t.Errorf("tools/gvisor/go.mod does not pin %s (%v): see the comment on Shipped", Shipped, err)
	}
}

func TestNoOtherProgramIsShipped(t *testing.T) {
	for _, path := range []string{os.Args[0], "/bin/sh", "shipped.go", "missing"} {
		if IsShipped(path) {
			t.Errorf("%s was taken for runsc", path)
		}
	}
}
