package wire

// Rule names a rule in changes, refusals and the manual. The names are stable.
type Rule string

// The rules of package spec, then the shim's own.
const (
	RuleUnknownField   Rule = "unknown-field"
	RuleAnnotations    Rule = "annotations"
	RuleProfile        Rule = "profile"
	RuleRunsc          Rule = "runsc"
	RulePrivileged     Rule = "privileged"
	RuleDevices        Rule = "devices"
	RuleHostNamespace  Rule = "host-namespace"
	RuleHooks          Rule = "hooks"
	RuleNetwork        Rule = "network"
	RuleEgress         Rule = "egress"
	RuleRootFilesystem Rule = "root-filesystem"
	RuleWritable       Rule = "writable"
	RuleUser           Rule = "user"
	RuleCapabilities   Rule = "capabilities"
	RuleSeccomp        Rule = "seccomp"
	RuleLimits         Rule = "limits"
	RuleMounts         Rule = "mounts"
	RuleHostMount      Rule = "host-mount"
	RuleProcess        Rule = "process"
	RuleCommands       Rule = "commands"

	RuleValidator Rule = "validator"
	RuleAudit     Rule = "audit"
)

// Change is one thing that a rule rewrote or dropped.
type Change struct {
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
}

// Denial is one cause of a refusal, with the way out.
type Denial struct {
	Rule  Rule   `json:"rule"`
	Cause string `json:"cause"`
	Hint  string `json:"hint"`
}

// Verdict is what the gateway made of a lookup, a connection or a request.
type Verdict string

// The verdicts.
const (
	Allowed Verdict = "allowed"
	Blocked Verdict = "blocked"
	// Failed is a connection that was allowed, but could not be made.
	Failed Verdict = "failed"
)

// The gateway's grounds for blocking. What it allows is recorded under the profile's own entry.
const (
	EgressNotAllowed     = "not-allowed"
	EgressPort           = "port"
	EgressDirectAddress  = "direct-address"
	EgressPrivateAddress = "private-address"
	EgressServerName     = "server-name"
	EgressHTTPHost       = "http-host"
	EgressProtocol       = "protocol"
	EgressRequest        = "request"
	EgressRequestSize    = "request-size"
	EgressLimit          = "limit"
)

// EgressGateway is the rule of the record that tells of a time without a gateway.
const EgressGateway = "gateway"
