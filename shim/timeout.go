package shim

import (
	"fmt"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// timeout is how long a process may run. The zero value is no limit.
type timeout struct {
	wire.Limit
	// source says to a person where the limit comes from.
	source string
}

func execTimeout(length time.Duration) timeout {
	return timeout{wire.Limit{Time: length, SetBy: wire.ByCaller}, wire.EnvTimeout}
}

func (s *sandbox) containerTimeout(length time.Duration) timeout {
	if length != s.profileLimits.Timeout {
		return timeout{wire.Limit{Time: length, SetBy: wire.ByCaller}, "set by the caller"}
	}
	return timeout{wire.Limit{Time: length, SetBy: wire.ByProfile}, fmt.Sprintf("profile %q", s.profile.Name)}
}

func (t timeout) outcome() wire.Outcome {
	return wire.Outcome{Reason: wire.Timeout, Detail: fmt.Sprintf("timed out after %s (%s)", t.Time, t.source), Limit: &t.Limit}
}

// timeOut ends a process whose time is up.
func (p *process) timeOut() { p.end(p.timeout.outcome()) }
