package stdio

import (
	"fmt"
	"io"
	"sync"

	"github.com/bellglass/bellglass/internal/wire"
)

// drops counts the output that no client took.
type drops struct {
	mu     sync.Mutex // guards the rest
	bytes  int64
	report func(bytes int64)
}

// ReportDrops has report hear of dropped output: of what there is so far, and
// of more when a stream ends or is closed.
func (s *Streams) ReportDrops(report func(bytes int64)) {
	s.drops.mu.Lock()
	s.drops.report = report
	s.drops.mu.Unlock()
	s.drops.flush()
}

func (d *drops) add(bytes int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bytes += int64(bytes)
}

func (d *drops) flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bytes > 0 && d.report != nil {
		d.report(d.bytes)
		d.bytes = 0
	}
}

// marking never fails, since a server that an exec left running must not die of
// a broken pipe. It counts what its sink refuses, and marks the gap if the sink
// comes back, as a log on a full disk does.
type marking struct {
	sink  io.Writer
	drops *drops
	gap   int
}

func (m *marking) Write(p []byte) (int, error) {
	taken := 0
	if m.mark() {
		taken, _ = m.sink.Write(p) // the count tells
	}
	if lost := len(p) - max(taken, 0); lost > 0 {
		m.gap += lost
		m.drops.add(lost)
	}
	return len(p), nil
}

// mark reports whether the output has no gap that is unmarked.
func (m *marking) mark() bool {
	if m.gap > 0 {
		notice := wire.Outcome{Detail: fmt.Sprintf("%d bytes of output were dropped here, as they could not be written", m.gap)}.Notice()
		if _, err := io.WriteString(m.sink, "\n"+notice); err == nil {
			m.gap = 0
		}
	}
	return m.gap == 0
}
