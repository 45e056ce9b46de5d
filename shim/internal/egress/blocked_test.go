package egress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/shim/internal/gateway"
	"github.com/bellglass/bellglass/test/assert"
)

func TestBlockedHostsOfACall(t *testing.T) {
	var blocked blockedHosts
	refuse := func(second int64, host string, port uint16) {
		blocked.add(gateway.Event{Decision: gateway.Decision{Host: host, Port: port}, At: time.Unix(second, 0)})
	}
	since := func(second int64) []string { return blocked.since(time.Unix(second, 0)) }
	refuse(1, "again.test", 0)
	refuse(1, "early.test", 0)
	refuse(2, "again.test", 443)
	refuse(2, "again.test", 22)
	refuse(2, "\x1b[2J", 0)
	assert.Equal(t, "the hosts", strings.Join(since(2), " "), `again.test again.test:22 \x1b[2J`)

	for i := range 4000 {
		if refuse(3, fmt.Sprint(i, ".flood.test"), 0); i == 2000 {
			refuse(3, "amid.test", 0)
		}
	}
	assert.Contains(t, strings.Join(since(1), " "), "early.test", "amid.test", "3999.flood.test")

	for i := range 2 * maxRemembered {
		refuse(4, fmt.Sprint("flood", i, ".test"), 0)
	}
	refuse(4, "last.test", 0)
	assert.Equal(t, "how many are kept", len(blocked.list), maxRemembered)
	assert.Equal(t, "how many are listed", len(since(4)), maxListed)
	assert.Equal(t, "the last", since(4)[maxListed-1], "last.test")
}
