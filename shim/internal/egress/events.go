package egress

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/bellglass/bellglass/shim/internal/gateway"
)

const maxEvent = 16 << 10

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
