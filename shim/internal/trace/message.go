package trace

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// kind is the type of a message from runsc's remote sink.
type kind uint16

const (
	containerStarted kind = 1
	cloned           kind = 2
	executed         kind = 3
	exited           kind = 4
	threadEnded      kind = 5
	rawSyscall       kind = 6
	askedToExecute   kind = 11
)

// message is what we use of a trace point.
type message struct {
	kind kind
	// lost is how many messages gVisor has dropped so far.
	lost        uint32
	pid, thread int32
	// name is the thread's.
	name      string
	child     int32
	container string
	path      string
	// env is only for telling what is secret.
	args, env []string
	truncated bool

	syscall, secondArgument uint64
	returned, failed        bool
}

const (
	headerSize = 8
	maxArgs    = 512
)

// parseMessage reads a packet. The field numbers are those of gVisor's
// seccheck/points/*.proto.
func parseMessage(packet []byte) (m message, ok bool) {
	if len(packet) < headerSize {
		return m, false
	}
	size := int(binary.NativeEndian.Uint16(packet))
	if size < headerSize || size > len(packet) {
		return m, false
	}
	m.kind, m.lost = kind(binary.NativeEndian.Uint16(packet[2:])), binary.NativeEndian.Uint32(packet[4:])
	for f := range fields(packet[size:]) {
		switch {
		case f.number == 1:
			m.readContext(f.bytes)
		case m.kind == cloned && f.number == 4:
			m.child = int32(f.integer)
		case m.kind == containerStarted && f.number == 2:
			m.container = string(f.bytes)
		case m.kind == executed && f.number == 2, m.kind == askedToExecute && f.number == 6:
			m.path = string(f.bytes)
		case m.kind == executed && f.number == 3:
			if m.truncated = len(m.args) == maxArgs; !m.truncated {
				m.args = append(m.args, string(f.bytes))
			}
		case m.kind == executed && f.number == 4:
			m.env = append(m.env, string(f.bytes))
		case m.kind == rawSyscall && f.number == 2:
			m.returned = true
			for result := range fields(f.bytes) {
				m.failed = m.failed || result.number == 2
			}
		case m.kind == rawSyscall && f.number == 4:
			m.syscall = f.integer
		case m.kind == rawSyscall && f.number == 6:
			m.secondArgument = f.integer
		}
	}
	return m, m.pid > 0
}

func (m *message) readContext(data []byte) {
	for f := range fields(data) {
		switch f.number {
		case 2:
			m.thread = int32(f.integer)
		case 4:
			m.pid = int32(f.integer)
		case 9:
			m.name = string(f.bytes)
		}
	}
}

type field struct {
	number  protowire.Number
	integer uint64
	bytes   []byte
}

// fields yields a protobuf's fields up to the first that is malformed.
func fields(data []byte) func(yield func(field) bool) {
	return func(yield func(field) bool) {
		for len(data) > 0 {
			number, wireType, n := protowire.ConsumeTag(data)
			if n < 0 {
				return
			}
			f, m := field{number: number}, -1
			switch wireType {
			case protowire.VarintType:
				f.integer, m = protowire.ConsumeVarint(data[n:])
			case protowire.BytesType:
				f.bytes, m = protowire.ConsumeBytes(data[n:])
			}
			if m < 0 || !yield(f) {
				return
			}
			data = data[n+m:]
		}
	}
}

// filtered is a syscall that the seccomp filter denied or logged.
type filtered struct {
	pid     int32
	syscall uint64
	denied  bool
}

const (
	// JSON escapes quotes, so the workload's text can hold neither of these.
	entryStart, messageEnd = `{"msg":"`, `","level":`
	// entryHead has room for any message that parseFiltered takes.
	entryHead = 192
)

// parseFiltered picks these out of runsc's debug stream:
//
//	{"msg":"task_syscall.go:241] [   7(   2):   9(   4)] Syscall 101: denied by seccomp","level":…
//
// The first number is the pid in the outermost namespace.
func parseFiltered(entry []byte) (f filtered, ok bool) {
	rest, isEntry := bytes.CutPrefix(entry, []byte(entryStart))
	rest, _, isShort := bytes.Cut(rest, []byte(messageEnd))
	if !isEntry || !isShort {
		return f, false
	}
	source, rest, _ := bytes.Cut(rest, []byte("] "))
	task, rest, _ := bytes.Cut(rest, []byte("] "))
	task, isTask := bytes.CutPrefix(task, []byte("["))
	rest, isSyscall := bytes.CutPrefix(rest, []byte("Syscall "))
	if !isTask || !isSyscall || bytes.ContainsRune(source, ' ') {
		return f, false
	}
	number, rest, _ := bytes.Cut(rest, []byte(": "))
	if f.denied = string(rest) == "denied by seccomp"; !f.denied && string(rest) != "logged by seccomp" {
		return f, false
	}
	task = bytes.TrimLeft(task, " ")
	pid, err := strconv.ParseInt(string(task[:max(bytes.IndexAny(task, "(:"), 0)]), 10, 32)
	if err != nil || pid <= 0 {
		return f, false
	}
	f.pid = int32(pid)
	f.syscall, err = strconv.ParseUint(string(number), 10, 64)
	return f, err == nil
}
