package trace

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
)

func TestListensAndExitsAreNoticed(t *testing.T) {
	notices := 0
	tracked := newTracker(audit.Origin{}, func(audit.Record) {})
	tracked.noticeServers = func() { notices++ }
	tracked.handle(message{kind: cloned, pid: 1, child: 2}, time.Now())
	assert.Equal(t, "notices of a birth", notices, 0)
	tracked.handle(message{kind: rawSyscall, syscall: unix.SYS_LISTEN, returned: true}, time.Now())
	assert.Equal(t, "attempts that a listen makes", len(tracked.attempts), 0)
	tracked.handle(message{kind: exited, pid: 2}, time.Now())
	assert.Equal(t, "notices", notices, 2)
}

// parseMessage drops a message that names none.
func TestEveryPointNamesItsProcess(t *testing.T) {
	assert.Equal(t, "points with a process", strings.Count(Session, `"group_id"`), strings.Count(Session, `{"name": "`)-2) // the session and its sink
}
