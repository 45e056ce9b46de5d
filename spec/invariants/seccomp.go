package invariants

import (
	"slices"
	"strings"

	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/seccomp"
)

const (
	neverAllowed = `unshare setns clone3
		mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick move_mount open_tree open_tree_attr mount_setattr
		io_uring_setup io_uring_enter io_uring_register bpf add_key request_key keyctl`
	namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	socketTypeBits = 0xf
)

func checkSeccomp(r *reading) {
	filter := r.runc.Seccomp
	if !r.require(filter != nil, "there is no filter") {
		return
	}
	errno := filter.DefaultErrnoRet
	r.require(filter.DefaultAction == configs.Errno && errno != nil && *errno == uint(unix.ENOSYS), "unlisted calls do not fail with ENOSYS")

	policy := r.Profile.Syscalls.Amend(nil, nil)
	granted := slices.Concat(seccomp.Base.Syscalls(), policy.Allow)
	for _, group := range policy.Groups {
		granted = append(granted, group.Syscalls()...)
	}
	never := strings.Fields(neverAllowed)
	for _, rule := range filter.Syscalls {
		r.require(rule.Action == configs.Allow || rule.Action == configs.Log, "the rule for %s is not an allow rule", rule.Name)
		r.require(!slices.Contains(never, rule.Name), "%s is allowed, which no profile may do", rule.Name)
		r.require(slices.Contains(granted, rule.Name) && !slices.Contains(policy.Deny, rule.Name), "%s is allowed, but not by the profile", rule.Name)
		switch rule.Name {
		case "clone":
			flags, pinned := pinnedBits(rule, 0, namespaceFlags)
			r.require(pinned && flags == 0, "clone may create namespaces")
		case "socket", "socketpair":
			r.require(isHarmlessSocket(rule, slices.Contains(policy.Groups, seccomp.IPSockets)), "%s may open a kind of socket that the profile does not allow", rule.Name)
		}
	}
}

func isHarmlessSocket(rule *configs.Syscall, ipAllowed bool) bool {
	family, pinned := pinnedBits(rule, 0, 0xffffffff)
	switch {
	case !pinned:
		return false
	case family == unix.AF_INET || family == unix.AF_INET6:
		kind, pinned := pinnedBits(rule, 1, socketTypeBits)
		return ipAllowed && pinned && (kind == unix.SOCK_STREAM || kind == unix.SOCK_DGRAM)
	case family == unix.AF_NETLINK:
		protocol, pinned := pinnedBits(rule, 2, 0xffffffff)
		return ipAllowed && pinned && protocol == unix.NETLINK_ROUTE
	}
	return family == unix.AF_UNIX
}

// pinnedBits returns the one value that a rule permits for some bits of an argument.
func pinnedBits(rule *configs.Syscall, index uint, bits uint64) (value uint64, pinned bool) {
	tested := map[uint]bool{}
	for _, arg := range rule.Args {
		if tested[arg.Index] {
			return 0, false // runtimes then take any one condition to be enough
		}
		tested[arg.Index] = true
		switch {
		case arg.Index == index && arg.Op == configs.EqualTo:
			value, pinned = arg.Value&bits, true
		case arg.Index == index && arg.Op == configs.MaskEqualTo && arg.Value&bits == bits:
			value, pinned = arg.ValueTwo&bits, true
		}
	}
	return value, pinned
}
