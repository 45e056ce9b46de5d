package gateway

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A permit allows a syscall whose arguments meet all of its conditions.
type permit struct {
	call uint32
	when []condition
}

// A condition holds if the masked bits of an argument's low half have a value.
type condition struct{ argument, mask, value uint32 }

func equals(argument, value uint32) condition { return condition{argument, ^uint32(0), value} }

// permits are what Go's runtime and resolver, and our sockets, need. With them
// the gateway cannot start a program or a process, map code, write a file,
// listen, open a Unix socket, or signal the other gateways, which share its uid.
func permits(pid uint32) (all []permit) {
	for _, call := range []uint32{
		unix.SYS_READ, unix.SYS_WRITE, unix.SYS_EPOLL_PWAIT, unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_SPLICE,
		unix.SYS_SETSOCKOPT, unix.SYS_GETSOCKOPT, unix.SYS_EPOLL_CTL, unix.SYS_CLOSE, unix.SYS_PIPE2,
		unix.SYS_ACCEPT4, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_SHUTDOWN, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME,
		unix.SYS_SENDTO, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_UNAME,
		unix.SYS_MUNMAP, unix.SYS_MADVISE, unix.SYS_GETRANDOM, unix.SYS_CLOCK_GETTIME, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
		unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	} {
		all = append(all, permit{call: call})
	}
	allow := func(call uint32, when ...condition) { all = append(all, permit{call, when}) }
	allow(unix.SYS_MMAP, condition{2, unix.PROT_EXEC, 0})
	allow(unix.SYS_MPROTECT, condition{2, unix.PROT_EXEC, 0})
	allow(unix.SYS_CLONE, condition{0, unix.CLONE_THREAD, unix.CLONE_THREAD})
	allow(unix.SYS_IOCTL, equals(1, unix.SIOCINQ))
	allow(unix.SYS_TGKILL, equals(0, pid))
	allow(unix.SYS_OPENAT, condition{2, unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC, unix.O_RDONLY})
	for _, command := range []uint32{unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD_CLOEXEC, unix.F_SETPIPE_SZ} {
		allow(unix.SYS_FCNTL, equals(1, command))
	}
	kind := func(value uint32) condition {
		return condition{1, ^uint32(unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC), value}
	}
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
		allow(unix.SYS_SOCKET, equals(0, family), kind(unix.SOCK_STREAM), equals(2, 0))
		allow(unix.SYS_SOCKET, equals(0, family), kind(unix.SOCK_STREAM), equals(2, unix.IPPROTO_TCP))
		allow(unix.SYS_SOCKET, equals(0, family), kind(unix.SOCK_DGRAM), equals(2, 0))
	}
	allow(unix.SYS_SOCKET, equals(0, unix.AF_NETLINK), equals(2, unix.NETLINK_ROUTE)) // to list the host's addresses
	return all
}

// Offsets in the kernel's struct seccomp_data.
const callAt, architectureAt, argumentsAt = 0, 4, 16

// denied lets a later release of Go find a call missing, and do without.
const denied = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

func nativeArchitecture() uint32 {
	if runtime.GOARCH == "arm64" {
		return unix.AUDIT_ARCH_AARCH64
	}
	return unix.AUDIT_ARCH_X86_64
}

func filterProgram(pid uint32) []bpf.Instruction {
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	program := []bpf.Instruction{
		load(architectureAt),
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: nativeArchitecture(), SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
	}
	for _, p := range permits(pid) {
		// A test that fails skips what is left of its permit.
		unless := func(value uint32, conditionsLeft int) bpf.Instruction {
			return bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(3*conditionsLeft + 1)}
		}
		program = append(program, load(callAt), unless(p.call, len(p.when)))
		for i, c := range p.when {
			program = append(program, load(argumentsAt+8*c.argument), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.mask}, unless(c.value, len(p.when)-i-1))
		}
		program = append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW})
	}
	return append(program, bpf.RetConstant{Val: denied})
}

// installFilter binds every thread of the process.
func installFilter() error {
	assembled, err := bpf.Assemble(filterProgram(uint32(os.Getpid())))
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(assembled))
	for i, raw := range assembled {
		filter[i] = unix.SockFilter{Code: raw.Op, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	straggler, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	switch {
	case errno != 0:
		return errno
	case straggler != 0:
		return unix.ESRCH
	}
	return nil
}
