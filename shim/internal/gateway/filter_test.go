package gateway

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

func TestFilter(t *testing.T) {
	const pid, x32 = 77, 1 << 30
	machine, err := bpf.NewVM(filterProgram(pid))
	assert.NoError(t, err)
	verdict := func(architecture uint32, call []uint32) uint32 {
		// This machine loads words as they stand in a packet.
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data[callAt:], call[0])
		binary.BigEndian.PutUint32(data[architectureAt:], architecture)
		for i, argument := range call[1:] {
			binary.BigEndian.PutUint32(data[argumentsAt+8*i:], argument)
		}
		action, err := machine.Run(data)
		assert.NoError(t, err)
		return uint32(action)
	}
	for want, calls := range map[uint32][][]uint32{
		unix.SECCOMP_RET_ALLOW: {
			{unix.SYS_READ}, {unix.SYS_TGKILL, pid}, {unix.SYS_CLONE, unix.CLONE_VM | unix.CLONE_THREAD}, {unix.SYS_OPENAT, 0, 0, unix.O_CLOEXEC},
			{unix.SYS_SOCKET, unix.AF_INET6, unix.SOCK_STREAM | unix.SOCK_CLOEXEC}, {unix.SYS_MMAP, 0, 0, unix.PROT_WRITE},
		},
		denied: {
			{unix.SYS_EXECVE}, {unix.SYS_PTRACE}, {unix.SYS_KILL, pid}, {unix.SYS_UNSHARE}, {unix.SYS_LISTEN}, {unix.SYS_IO_URING_SETUP}, {unix.SYS_READ | x32},
			{unix.SYS_TGKILL, pid + 1}, {unix.SYS_CLONE, unix.CLONE_NEWUSER}, {unix.SYS_OPENAT, 0, 0, unix.O_WRONLY}, {unix.SYS_FCNTL, 0, unix.F_SETOWN},
			{unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_STREAM}, {unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP},
			{unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER}, {unix.SYS_MPROTECT, 0, 0, unix.PROT_READ | unix.PROT_EXEC},
		},
	} {
		for _, call := range calls {
			if got := verdict(nativeArchitecture(), call); got != want {
				t.Errorf("%v gets %#x, want %#x", call, got, want)
			}
		}
	}
	assert.Equal(t, "another architecture's", verdict(unix.AUDIT_ARCH_I386, []uint32{unix.SYS_READ}), unix.SECCOMP_RET_KILL_PROCESS)
}
