package memory

import (
	"fmt"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// cgroupOf128 has a limit of 128 MiB.
type cgroupOf128 struct {
	Lender
	mebibytes int64
}

func (c *cgroupOf128) Held() (held, most int64) { return c.mebibytes << 20, 128 << 20 }
func (*cgroupOf128) Stalled() bool              { return false }

func TestTheWaitForAnEnd(t *testing.T) {
	for name, c := range map[string]struct {
		held, step int64
		want       string
	}{
		"lasts while nothing grows":    {130, 0, "true 21"},
		"is cut short by another hog":  {130, 1, "false 9"},
		"ends when the memory is back": {130, -1, "true 7"},
		"takes no work below for one":  {20, 10, "true 1"},
	} {
		cgroup, looks := &cgroupOf128{mebibytes: c.held}, 0
		loan := Loan{From: cgroup}
		calm := loan.AwaitEnd(func() bool {
			looks, cgroup.mebibytes = looks+1, cgroup.mebibytes+c.step
			return looks <= 20
		})
		assert.Equal(t, "it "+name, fmt.Sprint(calm, looks), c.want)
	}
}
