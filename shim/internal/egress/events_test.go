package egress

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/shim/internal/gateway"
)

const (
	opensA  = `{"Host":"a","Connection":1,"Open":true}` + "\n"
	opensB  = `{"Host":"b","Connection":2,"Open":true}` + "\n"
	opensC  = `{"Host":"c","Connection":3,"Open":true}` + "\n"
	endsA   = `{"Host":"a","Connection":1,"Sent":7}` + "\n"
	blocksX = `{"Host":"x"}` + "\n"
)

func decisionsIn(stream string) (found []string) {
	newEvents(strings.NewReader(stream)).forEach(2, func(d gateway.Event) {
		if strings.Contains(d.Detail, "not counted") {
			found = append(found, d.Host+"?")
		} else {
			found = append(found, fmt.Sprint(d.Host, d.Sent))
		}
	})
	return found
}

func TestEachConnectionIsRecordedOnce(t *testing.T) {
	for name, c := range map[string]struct{ stream, want string }{
		"in order of their end": {opensA + blocksX + endsA, "x0 a7"},
		"the gateway dies":      {opensA + opensB + endsA, "a7 b?"},
		"within a line":         {opensA + endsA[:20], "a?"},
		"nonsense":              {opensA + "panic\n" + blocksX, "a?"},
		"a line too long":       {opensA + strings.Repeat(" ", maxEvent) + blocksX, "a?"},
		"too many are open":     {opensA + opensB + opensC + blocksX, "a? b? c?"},
	} {
		if got := strings.Join(decisionsIn(c.stream), " "); got != c.want {
			t.Errorf("%s: recorded %q, want %q", name, got, c.want)
		}
	}
}

// Whatever follows an announcement, that connection is recorded.
func FuzzEvents(f *testing.F) {
	f.Add(opensB + endsA + blocksX)
	f.Fuzz(func(t *testing.T, rest string) {
		if n, most := len(decisionsIn(opensA+rest)), 2+strings.Count(rest, "\n"); n < 1 || n > most {
			t.Errorf("%d records, want 1 to %d", n, most)
		}
	})
}
