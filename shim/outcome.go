package shim

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/spec"
)

// outcomePatience is how long an error waits for its outcome to be published.
const outcomePatience = 2 * time.Second

// failure is the outcome of a process that err kept from starting.
func failure(containerID, id string, err error) wire.Outcome {
	o := wire.Outcome{ContainerID: containerID, ID: id, Reason: wire.NotStarted}
	if refused, ok := errors.AsType[*spec.Refusal](err); ok {
		o.Reason, o.Profile, o.Denials = wire.Refused, refused.Profile, refused.Reasons
		o.Detail = safetext.Line("refused " + refused.Subject)
	} else if unloadable, ok := errors.AsType[*runsc.LoadError](err); ok {
		o.Status, o.Detail = unloadable.Status, unloadable.Sentence
	} else {
		o.Fault = withoutSettingsPlace(fault.Of(err))
		if o.Detail = o.Fault.Error(); o.Fault.Kind == fault.Refused {
			o.Reason = wire.Refused
		}
	}
	return o
}

// publishFailure tells clients what containerd would flatten in err.
func (q *eventQueue) publishFailure(ctx context.Context, containerID, id string, err error) {
	q.publish(wire.Topic, new(failure(containerID, id, err)))
	q.flushBriefly(ctx)
}

func (q *eventQueue) flushBriefly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, outcomePatience)
	defer cancel()
	q.flush(ctx)
}

// withoutSettingsPlace rewords a fault in the runtime options' settings. A
// client wrote those, so its user knows neither their lines nor their keys.
func withoutSettingsPlace(flaw *fault.Error) *fault.Error {
	if flaw.File != "runtime options" {
		return flaw
	}
	return &fault.Error{Kind: fault.Refused, Cause: strings.TrimPrefix(flaw.Cause, "extends: "), Hint: flaw.Hint}
}

// ownLimits are a profile's limits before the runtime options' settings.
func ownLimits(config *profiles.Config, profile *profiles.Profile, settings []byte) profiles.Limits {
	if len(settings) > 0 {
		if base, err := config.Profile(profile.Name); err == nil {
			return base.Limits
		}
		return profiles.Limits{} // a client's own file
	}
	return profile.Limits
}

func setter(isProfiles bool) wire.Setter {
	if isProfiles {
		return wire.ByProfile
	}
	return wire.ByCaller
}

func (s *sandbox) memoryLimit() *wire.Limit {
	memory := units.Size(s.currentLimits().Memory)
	return &wire.Limit{Memory: memory, SetBy: setter(memory == s.ownLimits.Memory || memory == s.ownLimits.DefaultMemory)}
}
