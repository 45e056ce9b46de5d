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

const (
	// A hog takes whatever is lent until it has been stopped, so the room is given in parts.
	parts    = 16
	partTime = 20 * time.Millisecond
	// settleTime is how long no memory may come back before no more is expected.
	settleTime = time.Second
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
			l.Extend()
			// Ever slower, since on a busy machine gVisor may only lack its turn.
			wait = partTime * time.Duration(l.lent)
		}
	}
}

// Extend lends one more part, if there is one.
func (l *Loan) Extend() {
	l.lent = min(l.lent+1, parts)
	_ = l.From.Lend(float64(l.lent) / parts) // without it, the rescue times out
}

// Repay waits for the memory of what has been killed, which returns after the
// process has gone. It reports whether the sandbox is within its limit again.
func (l *Loan) Repay() bool {
	lowest, most := l.From.Held()
	for since := time.Now(); time.Since(since) < settleTime; time.Sleep(2 * time.Millisecond) {
		held, _ := l.From.Held()
		if held < most-min(most/32, 8<<20) {
			break
		} else if held < lowest {
			lowest, since = held, time.Now()
		}
	}
	if held, _ := l.From.Held(); held >= most || l.From.Lend(0) != nil {
		return false
	}
	l.lent = 0
	return !l.From.Stalled()
}
