package tally

import (
	"slices"
	"strconv"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// Kind is what a Series counts.
type Kind string

// The kinds, with their labels.
const (
	// Refusals are by rule.
	Refusals Kind = "refusals"
	// Endings are by Process and reason.
	Endings Kind = "endings"
	// Egress is by verdict, and by the gateway's own rule where one applied.
	Egress Kind = "egress"
	// Starts are by the first of StartBounds that they met, in milliseconds, or else by none.
	Starts Kind = "starts"
	// StartMicros is the time that all starts took.
	StartMicros Kind = "start-micros"
)

// Process says what has ended.
type Process string

// The processes.
const (
	Container Process = "container"
	Exec      Process = "exec"
)

// other stands for a rule where none that is known applies.
const other = "other"

// StartBounds are in milliseconds. They belong to the format.
var StartBounds = []int64{100, 200, 300, 500, 750, 1000, 2000, 5000, 10_000, 30_000}

var (
	rules = []wire.Rule{
		wire.RuleUnknownField, wire.RuleAnnotations, wire.RuleProfile, wire.RuleRunsc, wire.RulePrivileged, wire.RuleDevices,
		wire.RuleHostNamespace, wire.RuleHooks, wire.RuleNetwork, wire.RuleEgress, wire.RuleRootFilesystem, wire.RuleWritable,
		wire.RuleUser, wire.RuleCapabilities, wire.RuleSeccomp, wire.RuleLimits, wire.RuleMounts, wire.RuleHostMount,
		wire.RuleProcess, wire.RuleCommands, wire.RuleValidator, wire.RuleAudit, other,
	}
	reasons = []wire.Reason{wire.Exited, wire.Timeout, wire.OutOfMemory, wire.SandboxFailed, wire.Killed, wire.Cancelled, wire.Idle, wire.Suspended, wire.NotStarted}
	grounds = []string{
		wire.EgressNotAllowed, wire.EgressPort, wire.EgressDirectAddress, wire.EgressPrivateAddress, wire.EgressServerName,
		wire.EgressHTTPHost, wire.EgressProtocol, wire.EgressRequest, wire.EgressRequestSize, wire.EgressLimit, other,
	}
)

// known lists the series with labels. An alert misses the first count of one that appears only then.
func known() []Series {
	all := []Series{{Egress, string(wire.Allowed), ""}, {Egress, string(wire.Failed), ""}, {Egress, string(wire.Failed), wire.EgressGateway}}
	for _, rule := range rules {
		all = append(all, Series{Refusals, string(rule), ""})
	}
	for _, reason := range reasons {
		all = append(all, Series{Endings, string(Container), string(reason)}, Series{Endings, string(Exec), string(reason)})
	}
	for _, ground := range grounds {
		all = append(all, Series{Egress, string(wire.Blocked), ground})
	}
	return all
}

// Refused counts a refusal once under each of its rules, or with none as "other".
func (t *Tally) Refused(denials []wire.Denial) {
	if len(denials) == 0 {
		denials = []wire.Denial{{Rule: other}}
	}
	counted := map[wire.Rule]bool{}
	for _, d := range denials {
		if !counted[d.Rule] {
			counted[d.Rule] = true
			t.add(Series{Refusals, string(d.Rule), ""}, 1)
		}
	}
}

// Ended counts the end of a process.
func (t *Tally) Ended(what Process, why wire.Reason) {
	t.add(Series{Endings, string(what), string(why)}, 1)
}

// Judged counts a verdict of the gateway, which faces the workload and so is
// not trusted to choose a label.
func (t *Tally) Judged(verdict wire.Verdict, rule string) {
	switch {
	case verdict == wire.Failed && rule == wire.EgressGateway:
	case verdict == wire.Allowed || verdict == wire.Failed:
		rule = "" // it may be a host's name
	case verdict != wire.Blocked || !slices.Contains(grounds, rule):
		verdict, rule = wire.Blocked, other
	}
	t.add(Series{Egress, string(verdict), rule}, 1)
}

// Started counts the start of a sandbox.
func (t *Tally) Started(took time.Duration) {
	s := Series{Kind: Starts}
	if i := slices.IndexFunc(StartBounds, func(bound int64) bool { return took <= time.Duration(bound)*time.Millisecond }); i >= 0 {
		s = StartsWithin(StartBounds[i])
	}
	t.add(s, 1)
	t.add(Series{Kind: StartMicros}, uint64(took.Microseconds()))
}

// StartsWithin counts those that met one of StartBounds, and no lower one.
func StartsWithin(bound int64) Series {
	return Series{Kind: Starts, First: strconv.FormatInt(bound, 10)}
}
