package guard

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

const (
	setID = unix.S_ISUID | unix.S_ISGID
	// changing are the flags with which an open can change a file.
	changing = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

	ask = unix.SECCOMP_RET_USER_NOTIF
)

// trigger gives a call a verdict if an argument has any of the bits, or with no bits always.
type trigger struct {
	from          spec.Watch
	call          uint32
	argument      uint32
	bits, verdict uint32
}

// triggers name each call by which gVisor's own filter lets it make or change a
// name, or set a mode.
var triggers = []trigger{
	// A process can be under one listener only. Told that the kernel has none, gVisor uses futexes.
	{spec.WatchModes, unix.SYS_SECCOMP, 1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)},
	{spec.WatchModes, unix.SYS_FCHMODAT, 2, setID, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}, // for sockets only
	{spec.WatchModes, unix.SYS_MKNODAT, 2, setID, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	{spec.WatchModes, unix.SYS_FCHMOD, 1, setID, ask},
	{spec.WatchModes, unix.SYS_OPENAT, 3, setID, ask},
	{spec.WatchModes, unix.SYS_OPENAT, 2, unix.O_RDWR, ask},
	{spec.WatchModes, unix.SYS_LINKAT, 0, 0, ask},
	{spec.WatchChanges, unix.SYS_OPENAT, 2, changing, ask},
	{spec.WatchChanges, unix.SYS_FCHMOD, 0, 0, ask},
	{spec.WatchChanges, unix.SYS_MKNODAT, 0, 0, ask},
	{spec.WatchChanges, unix.SYS_MKDIRAT, 0, 0, ask},
	{spec.WatchChanges, unix.SYS_SYMLINKAT, 0, 0, ask},
	{spec.WatchChanges, unix.SYS_UNLINKAT, 0, 0, ask},
	{spec.WatchChanges, unix.SYS_RENAMEAT2, 0, 0, ask},
	{spec.WatchOpens, unix.SYS_OPENAT, 0, 0, ask},
}

// program leaves other architectures' calls to gVisor's filter, which allows none.
func program(watch spec.Watch) (code []bpf.Instruction) {
	const number, arguments = 0, 16 // in struct seccomp_data, whose low words come first
	for _, t := range triggers {
		if t.from > watch {
			continue
		}
		var then []bpf.Instruction
		if t.bits != 0 {
			then = append(then, bpf.LoadAbsolute{Off: arguments + 8*t.argument, Size: 4}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: t.bits, SkipFalse: 1})
		}
		then = append(then, bpf.RetConstant{Val: t.verdict})
		code = append(code, bpf.LoadAbsolute{Off: number, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: t.call, SkipFalse: uint8(len(then))})
		code = append(code, then...)
	}
	return append(code, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW})
}

// install filters this thread, and all that it starts, and returns the listener.
func install(watch spec.Watch) (int, error) {
	code, err := bpf.Assemble(program(watch))
	if err != nil {
		return -1, err
	}
	filter := unix.SockFprog{Len: uint16(len(code)), Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0]))}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&filter)))
	runtime.KeepAlive(code)
	if errno != 0 {
		return -1, errno
	}
	// Only quicker, and only from Linux 6.6 on.
	_ = unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return int(fd), nil
}

// call is the kernel's struct seccomp_notif: a syscall that waits for its answer.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// answer is the kernel's struct seccomp_notif_resp.
type answer struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

var proceed = answer{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

// outcome answers with success, or with the error.
func outcome(err error) answer {
	if err == nil {
		return answer{}
	}
	errno := unix.EIO
	errors.As(err, &errno)
	return answer{errno: -int32(errno)}
}

// newDescriptor is the kernel's struct seccomp_notif_addfd.
type newDescriptor struct {
	id                      uint64
	_, source, _, openFlags uint32
}

func ioctl[T call | answer | newDescriptor | uint64](listener int, request uintptr, data *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(unsafe.Pointer(data)))
		if errno == 0 {
			return int(result), nil
		} else if errno != unix.EINTR {
			return -1, errno
		}
	}
}
