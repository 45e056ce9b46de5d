package inside

import (
	"syscall"
	"time"
)

// The verbs for sessions: commands that the supervisor holds, with their streams.
// Each answers in frames.
const (
	// Open starts a command, and then goes on as Attach.
	Open = "open"
	// Attach PID answers with a Session, the output from now on, and an Exit.
	Attach = "attach"
	// Steer answers with Done, and then answers each Order that it reads. No order starts a command.
	Steer = "steer"
)

// EnvSession holds a SessionCall as JSON. The command never sees it.
const EnvSession = "BELLGLASS_SESSION"

// EnvPath brings a session a copy of its PATH, which a login shell's /etc/profile may replace.
const EnvPath = "BELLGLASS_PATH"

const (
	// MaxSessions bounds the sessions that run at once.
	MaxSessions = 64
	// MaxInput bounds the input in one Order.
	MaxInput = 128 << 10
)

// Size is a terminal's.
type Size struct{ Columns, Rows uint16 }

// SessionCall says how to start a session.
type SessionCall struct {
	Tag string
	// Names are those of the call's own variables.
	Names    []string
	Input    bool
	Terminal *Size
	Timeout  time.Duration
}

// Session describes a running command.
type Session struct {
	PID       int
	Tag, Dir  string
	Args, Env []string
	Terminal  bool
}

// Exit is how a session ended.
type Exit struct {
	Status   int
	Signal   syscall.Signal
	TimedOut bool
}

// Order asks for one thing. List is answered with each Session, and the rest with nothing.
// A session that has no room for Input now fails it with EBUSY.
type Order struct {
	List     bool
	PID      int
	Input    []byte
	EndInput bool
	Resize   *Size
	Signal   syscall.Signal
}
