package shim

import (
	"slices"
	"sync"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/seccomp"
)

// withGrounds adds to each denial why allowing the call would not help, if so.
// The filter is made again only at the first, which most sandboxes never reach.
func withGrounds(policy seccomp.Policy, write func(audit.Record)) func(audit.Record) {
	grounds := sync.OnceValue(func() map[string]audit.Ground { return groundsOf(policy) })
	return func(r audit.Record) {
		if r.Event == audit.Denied {
			r.Ground = grounds()[r.Syscall]
		}
		write(r)
	}
}

func groundsOf(policy seccomp.Policy) map[string]audit.Ground {
	filter, err := seccomp.Generate(policy, seccomp.NativeArch())
	if err != nil {
		return nil // the create would have been refused
	}
	grounds := map[string]audit.Ground{}
	for _, rule := range filter.Syscalls {
		for _, name := range rule.Names {
			if grounds[name] = audit.ByOtherFilter; len(rule.Args) > 0 {
				grounds[name] = audit.ByArguments
			}
		}
	}
	if groups := policy.Amend(nil, nil).Groups; !slices.Contains(groups, seccomp.IPSockets) || !slices.Contains(groups, seccomp.LocalSockets) {
		delete(grounds, "socket") // the other group may help
	}
	return grounds
}
