package trace

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
)

// kind is the type of a message from runsc's remote sink.
type kind uint16

const (
	containerStarted kind = 1
	cloned           kind = 2
	executed         kind = 3
	exited           kind = 4
)

// message is what we use of a trace point. An execve's also holds the whole
// environment, which is never decoded.
type message struct {
	kind kind
	// lost is how many messages gVisor has dropped so far.
	lost      uint32
	pid       int32
	child     int32
	container string
	path      string
	args      []string
	truncated bool
}

const (
	headerSize = 8
	maxArgs    = 512
)

// parseMessage reads a packet, which may have been cut short. The field
// numbers are those of gVisor's seccheck/points/*.proto.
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
			for context := range fields(f.bytes) {
				if context.number == 4 {
					m.pid = int32(context.integer)
				}
			}
		case m.kind == cloned && f.number == 4:
			m.child = int32(f.integer)
		case m.kind == containerStarted && f.number == 2:
			m.container = string(f.bytes)
		case m.kind == executed && f.number == 2:
			m.path = string(f.bytes)
		case m.kind == executed && f.number == 3:
			if m.truncated = m.truncated || f.cut || len(m.args) == maxArgs; len(m.args) < maxArgs {
				m.args = append(m.args, string(f.bytes))
			}
		}
	}
	return m, m.pid > 0
}

type field struct {
	number  protowire.Number
	integer uint64
	bytes   []byte
	cut     bool
}

// fields yields a protobuf's fields up to the first that is malformed. A
// library would refuse the whole of a message that was cut short.
func fields(data []byte) func(yield func(field) bool) {
	return func(yield func(field) bool) {
		for len(data) > 0 {
			number, wireType, n := protowire.ConsumeTag(data)
			if n < 0 || wireType != protowire.VarintType && wireType != protowire.BytesType {
				return
			}
			value, m := protowire.ConsumeVarint(data[n:])
			if m < 0 {
				return
			}
			data = data[n+m:]
			f := field{number: number, integer: value}
			if wireType == protowire.BytesType {
				length := min(value, uint64(len(data)))
				f = field{number: number, bytes: data[:length], cut: length < value}
				data = data[length:]
			}
			if !yield(f) {
				return
			}
		}
	}
}

// filtered is a syscall that the seccomp filter denied or logged.
type filtered struct {
	pid     int32
	syscall uint64
	denied  bool
}

// parseUnsent picks out the entry that gVisor logs in place of an execve whose
// path, arguments or environment are not UTF-8. It gives no other sign of it.
//
//	{"msg":"remote.go:212] Marshal(context_data:{thread_group_id:4} binary_path:…
func parseUnsent(entry []byte) (pid int32, ok bool) {
	if !bytes.Contains(entry, []byte("] Marshal(")) {
		return 0, false
	}
	match := unsentEntry().FindSubmatch(entry)
	if match == nil {
		return 0, false
	}
	number, err := strconv.ParseInt(string(match[1]), 10, 32)
	return int32(number), err == nil && number > 0
}

var unsentEntry = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A\{"msg":"remote\.go:\d+\] Marshal\(context_data: *\{[a-z_: 0-9]*?thread_group_id: *(\d+)`)
})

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
