//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/harness"
)

// call spells a syscall for `guest syscall`.
func call(number int, args ...int) string {
	text := strconv.Itoa(number)
	for _, arg := range args {
		text += "," + strconv.Itoa(arg)
	}
	return text
}

// Each call's arguments make it harmless where it is let through.
var (
	callMemfd     = call(unix.SYS_MEMFD_CREATE, 0)               // EFAULT
	callPtrace    = call(unix.SYS_PTRACE, unix.PTRACE_CONT, 999) // ESRCH
	callGetppid   = call(unix.SYS_GETPPID)
	callTCPSocket = call(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM)
	callUnixSock  = call(unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_STREAM)
)

// answers checks what `guest syscall` printed, one word for each call.
func answers(t *testing.T, result harness.Result, want ...string) {
	t.Helper()
	result.Prints(t, strings.Join(want, "\n"))
}

func trySyscalls(b harness.Bed, flags []string, calls ...string) harness.Result {
	return b.NerdctlRun(slices.Concat(flags, []string{busybox, "guest", "syscall"}, calls)...)
}

func TestDeniedSyscalls(t *testing.T) {
	b := newBed(t, nil)
	denied := map[string]string{
		"unshare":           call(unix.SYS_UNSHARE, 0),
		"setns":             call(unix.SYS_SETNS, -1),
		"clone3":            call(unix.SYS_CLONE3, 0, 0),
		"mount":             call(unix.SYS_MOUNT, 0),
		"umount2":           call(unix.SYS_UMOUNT2, 0),
		"chroot":            call(unix.SYS_CHROOT, 0),
		"pivot_root":        call(unix.SYS_PIVOT_ROOT, 0),
		"bpf":               call(unix.SYS_BPF, unix.BPF_MAP_LOOKUP_ELEM),
		"keyctl":            call(unix.SYS_KEYCTL, unix.KEYCTL_DESCRIBE),
		"ptrace":            callPtrace,
		"process_vm_readv":  call(unix.SYS_PROCESS_VM_READV, 0),
		"msgctl":            call(unix.SYS_MSGCTL, -1),
		"a packet socket":   call(unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_RAW),
		"a raw socket":      call(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_ICMP),
		"a uevent socket":   call(unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_KOBJECT_UEVENT),
		"a namespace clone": call(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS), // EINVAL
	}
	names := slices.Sorted(maps.Keys(denied))
	var calls []string
	for _, name := range names {
		calls = append(calls, denied[name])
	}
	lax := []string{unconfined, "--cap-add=SYS_ADMIN"}
	without := strings.Fields(trySyscalls(b.Runc(), lax, calls...).OK(t))
	first := strings.Fields(trySyscalls(b, lax, calls...).OK(t))
	exec := strings.Fields(b.Exec(b.Idle(t, lax...), append([]string{"guest", "syscall"}, calls...)...).OK(t))
	for i, name := range names {
		// The machine's own kernel may have been built without these.
		optional := name == "bpf" || name == "keyctl"
		if (without[i] == "ENOSYS" && !optional) || first[i] != "ENOSYS" || exec[i] != "ENOSYS" {
			t.Errorf("%s gives %s under runc, %s in the first process and %s in an exec", name, without[i], first[i], exec[i])
		}
	}
}

func TestAllowedSyscalls(t *testing.T) {
	b := newBed(t, nil)
	answers(t, trySyscalls(b, nil, callGetppid, callMemfd, callTCPSocket, callUnixSock,
		call(unix.SYS_SOCKET, unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC),
		call(unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE),
	), "ok", "EFAULT", "ok", "ok", "ok", "ok")
}

func TestProfileAllowsAndDeniesSyscalls(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[syscalls]\nallow = [\"ptrace\"]\ndeny = [\"memfd_create\"]"))
	answers(t, trySyscalls(b, nil, callPtrace, callMemfd, callGetppid), "ESRCH", "ENOSYS", "ok")
	answers(t, b.Exec(b.Idle(t), "guest", "syscall", callPtrace, callMemfd), "ESRCH", "ENOSYS")
}

func TestCallersFilterOnlyNarrows(t *testing.T) {
	b := newBed(t, files{"/etc/filter.json": `{
		"defaultAction": "SCMP_ACT_ALLOW",
		"syscalls": [{"names": ["memfd_create"], "action": "SCMP_ACT_ERRNO"}]
	}`})
	flags := []string{"--security-opt=seccomp=/etc/filter.json"}
	answers(t, trySyscalls(b.Runc(), flags, callMemfd, callPtrace), "EPERM", "ESRCH")
	answers(t, trySyscalls(b, flags, callMemfd, callPtrace, callGetppid), "ENOSYS", "ENOSYS", "ok")
}
