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
	pause func(time.Duration)
	next  time.Time
}

func (b *batches) Read(p []byte) (int, error) {
	b.pause(time.Until(b.next))
	n, err := b.from.Read(p)
	if n < len(p) {
		b.next = time.Now().Add(batchEvery)
	}
	return n, err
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

// forEach goes on until the gateway ends or talks nonsense. A connection
// is passed on at its end, or else at the gateway's: a workload that gets the
// gateway killed hides nothing by that but the counts.
func (e events) forEach(maxOpen int, handle func(gateway.Event)) {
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
		handle(event)
	}
	for _, connection := range slices.Sorted(maps.Keys(open)) {
		decision := open[connection]
		decision.Detail += " (bytes not counted: the gateway ended first)"
		handle(gateway.Event{Decision: decision})
	}
}
