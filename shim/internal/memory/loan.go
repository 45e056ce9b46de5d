// Package memory rescues a sandbox that has stalled at its memory limit: it
// lends gVisor enough to answer, and finds the processes that took the rest.
package memory

import (
	"sync/atomic"
	"time"
)

// Lender is a guarded cgroup.Cgroup.
type Lender interface {
	Stalled() bool
	Held() (held, most int64)
	Lend(share float64) error
	Shed()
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
	parts      = 16
	partTime   = 20 * time.Millisecond
	lastChance = 2 * time.Second
	// settleTime is how long no memory may come back before no more is expected.
	settleTime = time.Second
	// telling is a growth that shows a hog at work, and growthTime how long it may take.
	telling    = 4 << 20
	growthTime = 200 * time.Millisecond
)

// Loan is memory past the limit, for the time of one rescue.
type Loan struct {
	From Lender
	// Abort makes a call of During fail. It is called when there is no more to lend.
	Abort func()
	lent  atomic.Int32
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
		switch {
		case !l.From.Stalled():
			wait = time.Millisecond
		case wait == lastChance:
			l.Abort()
		case l.lent.Load() == parts:
			wait = lastChance
		default:
			l.lend(1)
			// Ever slower, since on a busy machine gVisor may only lack its turn.
			wait = partTime * time.Duration(l.lent.Load())
		}
	}
}

// AwaitGrowth lets the sandbox take a little more.
func (l *Loan) AwaitGrowth() {
	if l.From.Stalled() {
		l.lend(1)
	}
	before, _ := l.From.Held()
	for began := time.Now(); time.Since(began) < growthTime; {
		time.Sleep(time.Millisecond)
		if held, _ := l.From.Held(); held >= before+telling || l.From.Stalled() {
			return
		}
	}
}

// InFull lends all for the time of do, in which no hog may be running.
func (l *Loan) InFull(do func() error) error {
	stalled := l.From.Stalled()
	_ = l.From.Lend(1) // as in lend
	err := do()
	if stalled {
		l.lend(2) // a process needs some even to end
	} else {
		l.lend(0)
	}
	return err
}

// lend adds that many parts, as far as there are any.
func (l *Loan) lend(more int32) {
	lent := min(l.lent.Load()+more, parts)
	l.lent.Store(lent)
	_ = l.From.Lend(float64(lent) / parts) // without it, the rescue only has less room
}

// AwaitEnd waits while what has been killed is dying and memory is short. It returns false as soon as another hog shows.
func (l *Loan) AwaitEnd(isDying func() bool) (calm bool) {
	lowest, _ := l.From.Held()
	_ = l.During(func() error {
		for calm = true; calm && isDying() && !HasRoom(l.From); time.Sleep(2 * time.Millisecond) {
			held, _ := l.From.Held()
			calm, lowest = held <= lowest+2*telling, min(lowest, held)
		}
		return nil
	})
	return calm || HasRoom(l.From)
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
	l.lent.Store(0)
	return true
}
