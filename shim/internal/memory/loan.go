// Package memory rescues a sandbox that has stalled at its memory limit: it
// lends gVisor enough to answer, and finds the processes that took the rest.
package memory

import "time"

// Lender is a guarded cgroup.Cgroup.
type Lender interface {
	Stalled() bool
	Held() (held, most int64)
	Lend(share float64) error
}

// IsShort reports whether a sandbox needs a rescue.
func IsShort(l Lender) bool {
	held, most := l.Held()
	return held >= most || l.Stalled()
}

// HasRoom reports whether a sandbox is clear of its limit.
func HasRoom(l Lender) bool {
	held, most := l.Held()
	return held < most-min(most/32, 8<<20)
}

const (
	// A hog takes whatever is lent until it has been stopped, so the room is given in parts.
	parts    = 16
	partTime = 20 * time.Millisecond
	// settleTime is how long no memory may come back before no more is expected.
	settleTime = time.Second
	// telling is a growth that shows a hog at work, and growthTime how long it may take.
	telling    = 4 << 20
	growthTime = 200 * time.Millisecond
)

// Loan is memory past the limit, for the time of one rescue.
type Loan struct {
	From Lender
	lent int
}

// During calls do, and lends more whenever the sandbox stalls meanwhile.
func (l *Loan) During(do func() error) error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	for wait := time.Millisecond; ; {
		select {
		case err := <-done:
			return err
		case <-time.After(wait):
		}
		if wait = time.Millisecond; l.From.Stalled() {
			l.extend()
			// Ever slower, since on a busy machine gVisor may only lack its turn.
			wait = partTime * time.Duration(l.lent)
		}
	}
}

// AwaitGrowth lets the sandbox take a little more.
func (l *Loan) AwaitGrowth() {
	if l.From.Stalled() {
		l.extend()
	}
	before, _ := l.From.Held()
	for began := time.Now(); time.Since(began) < growthTime; {
		time.Sleep(time.Millisecond)
		if held, _ := l.From.Held(); held >= before+telling || l.From.Stalled() {
			return
		}
	}
}

// extend lends one more part, if there is one.
func (l *Loan) extend() {
	l.lent = min(l.lent+1, parts)
	_ = l.From.Lend(float64(l.lent) / parts) // without it, the rescue times out
}

// Repay waits for the memory of what has been killed, which returns after the
// process has gone. It reports whether the sandbox is within its limit again.
func (l *Loan) Repay() bool {
	lowest, _ := l.From.Held()
	for since := time.Now(); time.Since(since) < settleTime; time.Sleep(2 * time.Millisecond) {
		held, _ := l.From.Held()
		if HasRoom(l.From) || held > lowest+2*telling { // the latter is another hog
			break
		} else if held < lowest {
			lowest, since = held, time.Now()
		}
	}
	if IsShort(l.From) || l.From.Lend(0) != nil {
		return false
	}
	l.lent = 0
	return true
}
