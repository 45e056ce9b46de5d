package cgroup

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestFullLoanStaysUnderTheLimitAbove(t *testing.T) {
	for name, e := range map[string]struct{ above, want int64 }{
		"none":          {0, 192},
		"a roomy one":   {1024, 192},
		"just the room": {192, 191},
		"a pod's":       {128, 127},
	} {
		assert.Equal(t, name, allowance{limit: 128 * mib, lent: 1}.guardedBelow(e.above*mib).stall(), e.want*mib)
	}
}
