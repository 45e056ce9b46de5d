// Package wire holds the facts that pass between the shim and its clients:
// names, exit statuses, verdicts, and the event that says why a process ended.
package wire

// The runtime.
const (
	// Runtime is the name by which containerd's clients pick bellglass.
	Runtime = "io.containerd.bellglass.v1"
	// ShimProgram is the file that containerd runs for Runtime.
	ShimProgram = "containerd-shim-bellglass-v1"
)

// Annotations of a container or a pod. They are untrusted.
const (
	// AnnotationProfile picks one of the profiles that the config allows.
	AnnotationProfile = "io.bellglass.profile"
	// AnnotationEgress picks among the hosts that the profile lets it request.
	AnnotationEgress = "io.bellglass.egress"
	// AnnotationVolumes lists, with commas, the volumes that the image declares.
	AnnotationVolumes = "io.bellglass.volumes"
	// AnnotationTrace ties a container's audit records to a trace.
	AnnotationTrace = "io.bellglass.trace"
)

// Variables of a container or an exec.
const (
	// EnvTrace is AnnotationTrace for one exec, or for a container with no annotation.
	EnvTrace = "TRACEPARENT"
	// EnvTimeout shortens the time that a process may run. It never gets inside.
	EnvTimeout = "BELLGLASS_TIMEOUT"
	// EnvKeepBackground, if not empty, spares the children of an exec that ends
	// before its EnvTimeout. It never gets inside.
	EnvKeepBackground = "BELLGLASS_KEEP_BACKGROUND"
	// EnvIdleTimeout ends a container that has run no exec, and has not been
	// busy, for that long. It never gets inside.
	EnvIdleTimeout = "BELLGLASS_IDLE_TIMEOUT"
	// EnvNoNotice, if not empty, says that the client reads the Outcome, so its
	// Notice stays out of the process's output. It never gets inside.
	EnvNoNotice = "BELLGLASS_NO_NOTICE"
)

// Lifeline names a fifo that a client may put beside that of a process's output,
// and hold open for reading. If it lets go before a detach, the process is
// Cancelled. Otherwise the shim writes the Outcome there as one line of JSON,
// before it tells of the exit; unlike the event, that outlasts a restart of containerd.
const Lifeline = "lifeline"

// DetachWidth, as the width of an exec's terminal, says that its client leaves for
// good. containerd has no call for that, and passes a resize on unread.
const DetachWidth = 1<<32 - 1

// StandInID takes the place of uid 0 and gid 0.
const StandInID = 1001

// Bounds that clients check early, and the shim enforces.
const (
	// MaxCommand is Linux's usual bound on a program's arguments and environment, in bytes.
	MaxCommand = 2 << 20
	// MinMemory is what gVisor needs for itself, with some to spare, in bytes.
	MinMemory = 32 << 20
)
