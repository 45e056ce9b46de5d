package spec_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

func TestExecIsHardenedLikeItsContainer(t *testing.T) {
	for _, from := range engines {
		c := newContainer(t, from, profiles.Default)
		r := c.mustHarden(t)
		// Engines build an exec from the process that they stored.
		before := encode(t, c.Spec.Process)
		exec, err := r.HardenExec(c.Spec.Process)
		assert.NoError(t, err)
		want := *r.Spec.Process
		want.Rlimits, want.OOMScoreAdj = nil, nil // the container's hold for it
		expect(t, string(from), exec.Process, &want)
		expect(t, "input", encode(t, c.Spec.Process), before)
	}
}

func TestExecEnvironment(t *testing.T) {
	r := newContainer(t, ctr, profiles.Default).mustHarden(t)
	for name, e := range map[string]struct {
		uid      uint32
		env, has string
		timeout  time.Duration
	}{
		"a read-only home":         {env: "HOME=/usr", has: "HOME=/root"},
		"a writable home stays":    {env: "HOME=/tmp/me", has: "HOME=/tmp/me"},
		"another user's home":      {uid: 5, has: "HOME=/tmp"},
		"the home of another":      {uid: 5, env: "HOME=/root", has: "HOME=/tmp"},
		"the caller's values stay": {env: "EMAIL=me@example.com", has: "EMAIL=me@example.com"},
		"installed programs last":  {env: "PATH=/bin", has: "PATH=/bin:/root/.local/bin"},
		"a timeout":                {env: "BELLGLASS_TIMEOUT=1.5 A=b", has: "A=b", timeout: 1500 * time.Millisecond},
	} {
		exec, err := r.HardenExec(&specs.Process{Args: []string{"sh"}, User: specs.User{UID: e.uid}, Env: strings.Fields(e.env)})
		assert.NoError(t, err)
		if env := exec.Process.Env; !slices.Contains(env, e.has) || strings.Contains(strings.Join(env, " "), wire.EnvTimeout) {
			t.Errorf("%s: got %q", name, env)
		}
		expect(t, name, exec.Timeout, e.timeout)
	}
}

func TestExecRefusals(t *testing.T) {
	r := newContainer(t, ctr, profiles.Default).mustHarden(t)
	for rule, process := range map[wire.Rule]*specs.Process{
		wire.RuleProcess: nil,
		wire.RuleUser:    {Args: []string{"sh"}, User: specs.User{GID: math.MaxUint32}},
		wire.RuleLimits:  {Args: []string{"sh"}, Env: []string{"BELLGLASS_TIMEOUT=-1s"}},
	} {
		_, err := r.HardenExec(process)
		refusal := asRefusal(t, err)
		expect(t, "rule", refusal.Reasons[0].Rule, rule)
		expect(t, "subject", refusal.Subject, `an exec in container "web"`)
	}
}
