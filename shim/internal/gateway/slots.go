package gateway

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// abandonedAfter is how long a connection must be quiet, once its client has
// finished sending, before any host may have its slot.
const abandonedAfter = 30 * time.Second

// slots bound connections or requests, and share them among hosts. One host may
// use them all, until another needs one.
type slots struct {
	most int

	mu        sync.Mutex // guards the rest
	used      int
	bySession map[*session]int
	byHost    map[string]int
}

func newSlots(most int) *slots {
	return &slots{most: most, bySession: map[*session]int{}, byHost: map[string]int{}}
}

// take finds s a slot. If it has to end another session for that, it returns that one.
func (p *slots) take(s *session) (evicted *session, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used >= p.most {
		if evicted = p.weakestClaim(s.to.Host); evicted == nil {
			return nil, false
		}
		p.add(evicted, -p.bySession[evicted])
		evicted.abort()
	}
	p.add(s, 1)
	return evicted, true
}

// weakestClaim prefers a session whose client may have left, which TCP does not
// tell from one that waits for a reply. Any other must be beyond its host's share.
func (p *slots) weakestClaim(claimant string) *session {
	var left, surplus []*session
	for s := range p.bySession {
		lead := p.byHost[s.to.Host] - p.byHost[claimant]
		if (lead >= 0 || s.quietFor() > abandonedAfter) && s.peerHasFinished() {
			left = append(left, s)
		} else if lead > 1 {
			surplus = append(surplus, s)
		}
	}
	if len(left) > 0 {
		surplus = left
	}
	if len(surplus) == 0 {
		return nil
	}
	return slices.MaxFunc(surplus, func(a, b *session) int {
		return cmp.Or(cmp.Compare(p.byHost[a.to.Host], p.byHost[b.to.Host]), cmp.Compare(b.active.Load(), a.active.Load()))
	})
}

func (p *slots) release(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bySession[s] > 0 { // or else it was evicted
		p.add(s, -1)
	}
}

func (p *slots) add(s *session, n int) {
	p.used += n
	if p.bySession[s] += n; p.bySession[s] == 0 {
		delete(p.bySession, s)
	}
	if p.byHost[s.to.Host] += n; p.byHost[s.to.Host] == 0 {
		delete(p.byHost, s.to.Host)
	}
}

func (p *slots) holders() []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.bySession))
}
