package seccomp

import (
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

// Linux's values, which are the same on both architectures. They are spelt out
// so that a filter does not depend on the system that generates it.
const (
	enosys = 38

	// CLONE_NEWNS, NEWCGROUP, NEWUTS, NEWIPC, NEWUSER, NEWPID and NEWNET.
	// CLONE_NEWTIME exists only for clone3 and unshare, which are forbidden.
	cloneNamespaceFlags = 0x7e020000

	afUnix    = 1
	afInet    = 2
	afInet6   = 10
	afNetlink = 16

	sockStream   = 1
	sockDgram    = 2
	sockTypeMask = 0xf // the bits above are SOCK_NONBLOCK and SOCK_CLOEXEC
	netlinkRoute = 0
)

// Generate returns the filter for a policy on one architecture.
//
// Everything else fails with ENOSYS, the one error on which C libraries fall
// back to an older call. The filter holds only allow rules, because runtimes
// disagree on which of two rules for one call wins.
func Generate(policy Policy, arch Arch) (*specs.LinuxSeccomp, error) {
	ociArch, err := arch.ociName()
	if err != nil {
		return nil, err
	}
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	policy = policy.Amend(nil, nil)

	var plain []string
	var conditional []specs.LinuxSyscall
	for _, name := range policy.syscalls(arch) {
		alternatives := argumentRules(name, policy.Groups)
		if alternatives == nil {
			plain = append(plain, name)
		}
		for _, args := range alternatives {
			conditional = append(conditional, specs.LinuxSyscall{Names: []string{name}, Action: specs.ActAllow, Args: args})
		}
	}
	filter := &specs.LinuxSeccomp{
		DefaultAction:   specs.ActErrno,
		DefaultErrnoRet: new(uint(enosys)),
		Architectures:   []specs.Arch{ociArch},
	}
	if len(plain) > 0 {
		filter.Syscalls = []specs.LinuxSyscall{{Names: plain, Action: specs.ActAllow}}
	}
	filter.Syscalls = append(filter.Syscalls, conditional...)
	return filter, nil
}

// conditions must all hold. No two may test the same argument: runc and runsc
// read such a list as alternatives.
type conditions = []specs.LinuxSeccompArg

// argumentRules returns the ways in which a call may be made, or nil if its
// arguments do not matter.
func argumentRules(name string, groups []Group) []conditions {
	unix := conditions{equal(0, afUnix)}
	switch name {
	case "clone":
		return []conditions{{masked(0, cloneNamespaceFlags, 0)}}
	case "socketpair":
		return []conditions{unix}
	case "socket":
		if !slices.Contains(groups, IPSockets) {
			return []conditions{unix}
		}
		var rules []conditions
		if slices.Contains(groups, LocalSockets) {
			rules = append(rules, unix)
		}
		// Naming the types leaves out SOCK_RAW and the old SOCK_PACKET.
		for _, family := range []uint64{afInet, afInet6} {
			for _, socketType := range []uint64{sockStream, sockDgram} {
				rules = append(rules, conditions{equal(0, family), masked(1, sockTypeMask, socketType)})
			}
		}
		// getifaddrs asks the kernel over this socket; it carries no packets.
		return append(rules, conditions{equal(0, afNetlink), equal(2, netlinkRoute)})
	}
	return nil
}

func equal(index uint, value uint64) specs.LinuxSeccompArg {
	return specs.LinuxSeccompArg{Index: index, Op: specs.OpEqualTo, Value: value}
}

func masked(index uint, mask, value uint64) specs.LinuxSeccompArg {
	return specs.LinuxSeccompArg{Index: index, Op: specs.OpMaskedEqual, Value: mask, ValueTwo: value}
}
