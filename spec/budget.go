package spec

import (
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
)

// claim is the memory that some scratch may fill.
type claim struct {
	size int64
	rank rank
}

// rank orders claims: an earlier one is met in full before a later one.
type rank int

const (
	askedByCaller rank = iota
	setInProfile
	automatic
)

func claimOf(size units.Size, grows bool) claim {
	if grows {
		return claim{int64(size), automatic}
	}
	return claim{int64(size), setInProfile}
}

// scratchBudget is how much tmpfs a memory limit has room for. Files there
// count as memory, and a sandbox that they push over the limit dies whole.
func scratchBudget(limits Limits) int64 {
	return max(limits.Memory-wire.MinMemory, wire.MinMemory/4) / 4 * 3
}

// shareOut shrinks the claims of each rank in proportion, until they fit what
// the earlier ranks have left.
func shareOut(limits Limits, claims []*claim) {
	budget := float64(scratchBudget(limits))
	left := budget
	for current := askedByCaller; current <= automatic; current++ {
		var total, reserved float64
		for _, c := range claims {
			if c.rank == current {
				total += float64(c.size)
			} else if c.rank > current {
				reserved = budget / 8
			}
		}
		room := max(left-reserved, budget/16)
		if current == askedByCaller {
			room += budget / 4 // the caller knows what else needs the memory
		}
		for _, c := range claims {
			if c.rank != current {
				continue
			}
			if total > room {
				if c.size = int64(float64(c.size) * room / total); c.size > mib {
					c.size -= c.size % mib
				}
			}
			c.size = wholePages(c.size)
		}
		left = max(left-min(total, room), reserved)
	}
}

func wholePages(size int64) int64 { return max(size/pageSize, 1) * pageSize }
