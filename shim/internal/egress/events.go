package egress

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/bellglass/bellglass/shim/internal/gateway"
)

const (
	maxEvent   = 16 << 10
	batchEvery = 10 * time.Millisecond
)

// batches lets events gather between reads. Woken for each, the shim would
// compete for a CPU with the very connection that it hears of.
type batches struct {
	from  io.Reader
	hurry <-chan struct{}
	next  time.Time
}

func (b *batches) Read(p []byte) (int, error) {
	sleep(time.Until(b.next), b.hurry)
	n, err := b.from.Read(p)
	if n < len(p) {
		b.next = time.Now().Add(batchEvery)
	}
	return n, err
}

func sleep(d time.Duration, hurry <-chan struct{}) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-hurry:
		}
	}
}

// events reads what a gateway says, as warily as if the sandbox said it.
type events struct{ lines *bufio.Scanner }

func newEvents(control io.Reader) events {
	lines := bufio.NewScanner(control)
	lines.Buffer(nil, maxEvent)
	return events{lines}
}

func (e events) next() (event gateway.Event, ok bool) {
	ok = e.lines.Scan() && json.Unmarshal(e.lines.Bytes(), &event) == nil
	return event, ok
}

// forEachDecision goes on until the gateway ends or talks nonsense. A connection
// is passed on at its end, or else at the gateway's: a workload that gets the
// gateway killed hides nothing by that but the counts.
func (e events) forEachDecision(maxOpen int, record func(gateway.Decision)) {
	open := map[uint64]gateway.Decision{}
	for len(open) <= maxOpen {
		event, ok := e.next()
		if !ok {
			break
		}
		if event.Open {
			open[event.Connection] = event.Decision
			continue
		}
		delete(open, event.Connection)
		record(event.Decision)
	}
	for _, connection := range slices.Sorted(maps.Keys(open)) {
		decision := open[connection]
		decision.Detail += " (bytes not counted: the gateway ended first)"
		record(decision)
	}
}
