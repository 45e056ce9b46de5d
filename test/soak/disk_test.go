//go:build e2e

package soak

import (
	"fmt"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

// The removal comes while much is still unwritten.
func TestScratchOnDiskHoldsTenTimesTheMemory(t *testing.T) {
	r := newRig(t)
	for path, text := range harness.DefaultProfile("default", fmt.Sprintf("[scratch]\ndisk = '%dMiB'", *diskMiB*9/8)) {
		r.Write(t, path, text)
	}
	fill := fmt.Sprintf("dd if=/dev/zero of=/tmp/file bs=1M count=%d 2>/dev/null; stat -c %%s /tmp/file", *diskMiB)
	r.Sh(fill, fmt.Sprintf("--memory=%dm", *diskMiB/10)).Prints(t, fmt.Sprint(*diskMiB<<20))
	r.NothingLeft(t)
}
