package diagnose

import (
	"fmt"
	"strings"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
)

// SyscallRemedy is the profile's line that allows a call, or says why none does.
func SyscallRemedy(name string) string {
	switch reason, forbidden := seccomp.Forbidden(name); {
	case forbidden:
		return "no profile can allow it: " + reason
	case !seccomp.Known(name):
		return "no profile can allow it: it is no syscall that bellglass knows"
	// The log has no arguments, by which these three are judged.
	case name == "socket":
		return `[syscalls] allow = ["@local-sockets", "@ip-sockets"]  # never a raw or packet socket`
	case name == "socketpair":
		return `[syscalls] allow = ["socketpair"]  # only Unix sockets`
	case name == "clone":
		return `[syscalls] allow = ["clone"]  # never into a new namespace`
	}
	return fmt.Sprintf("[syscalls] allow = [%q]", name)
}

// denialRemedy is SyscallRemedy, unless the profile allows the call already.
func denialRemedy(r audit.Record) string {
	switch {
	case r.Ground == audit.ByOtherFilter:
		return "the profile allows it: the container's own seccomp filter, or a program's, does not"
	case r.Ground == audit.ByArguments && r.Syscall == "clone":
		return "no profile can allow it: its flags ask for a new namespace"
	case r.Ground == audit.ByArguments:
		return "no profile can allow it: it asks for a kind of socket, such as a raw one, that none has"
	}
	return SyscallRemedy(r.Syscall)
}

// unnoticed rules make changes that no workload sees, or that show as a denial
// if they matter.
var unnoticed = []wire.Rule{wire.RuleUnknownField, wire.RuleAnnotations, wire.RuleDevices, wire.RuleSeccomp}

// changeRemedies lacks the rules that no profile can loosen.
var changeRemedies = map[wire.Rule]string{
	wire.RuleNetwork:        `[egress] allow = ["HOST"], or --allow HOST`,
	wire.RuleRootFilesystem: `the root stays read-only; for more room, [scratch] tmp = "SIZE"`,
	wire.RuleLimits:         `[limits] sets memory, processes, cpus, open_files and timeout, where no flag does`,
}

func egressRemedy(r audit.Record) string {
	// Only a valid name goes into a line that someone may paste.
	host, valid := profiles.NormalizeHost(r.Host)
	switch {
	case r.Verdict != wire.Blocked:
		return ""
	case r.Rule == wire.EgressLimit:
		return "[egress] max_connections = N"
	case strings.Contains(r.Host, audit.Masked):
		return "its name holds a secret"
	case !valid:
		return "only names can be allowed: connect by one"
	}
	switch r.Rule {
	case wire.EgressNotAllowed:
		return fmt.Sprintf("[egress] allow = [%q]  # add :80 for plain HTTP", host)
	case wire.EgressPort:
		return fmt.Sprintf("[egress] allow = [%q]", profiles.Destination{Host: host, Port: r.Port})
	case wire.EgressPrivateAddress:
		return fmt.Sprintf("[egress] allow_private = [%q]", r.Detail)
	case wire.EgressRequest:
		// A * in the sandbox's own text would allow more than it asked for.
		if rule, err := profiles.ParseRequestRule(r.Request); err == nil && !strings.Contains(r.Request, "*") {
			return fmt.Sprintf("[egress.hosts.%q] requests = [%q]", host, rule)
		}
	case wire.EgressRequestSize:
		return fmt.Sprintf(`[egress.hosts.%q] max_request = "SIZE"`, host)
	case wire.EgressServerName, wire.EgressHTTPHost:
		return "no profile can allow it: a connection must name the host that was looked up"
	}
	return ""
}

const memoryRemedy = "raise --memory or [limits] memory; files in scratch count too, unless --disk is given"

// exitRemedy offers twice the limit that was hit, where that limit was set.
func exitRemedy(r audit.Record) string {
	switch {
	case r.Reason == wire.NotStarted:
		return "check that the image has the program, and the working folder"
	case r.Reason == wire.Cancelled:
		return "keep the caller running until the command ends, or check its own deadline"
	case r.Limit == nil:
		return ""
	case r.Reason == wire.Idle:
		return fmt.Sprintf("its idle timeout ended it: raise --idle-timeout, as to %s", 2*r.Limit.Time)
	case r.Reason == wire.OutOfMemory && r.Limit.SetBy == wire.ByCaller:
		return fmt.Sprintf("the caller set that limit: raise --memory, or the container's limit, as to %s", 2*r.Limit.Memory)
	case r.Reason == wire.OutOfMemory:
		return fmt.Sprintf("[limits] memory = %q, or --memory", 2*r.Limit.Memory)
	case r.Limit.SetBy == wire.ByCaller:
		return fmt.Sprintf("the caller set that limit: raise --timeout or %s, as to %s", wire.EnvTimeout, 2*r.Limit.Time)
	}
	return fmt.Sprintf("[limits] timeout = %q, or --timeout", 2*r.Limit.Time)
}
