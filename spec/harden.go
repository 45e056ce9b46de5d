// Package spec rewrites an OCI spec into one that is safe to give runsc, or
// refuses it with every reason at once.
//
// The output is built from nothing: each rule copies the fields it knows to
// be safe, so a field that no rule knows never reaches the sandbox.
package spec

import (
	"cmp"
	"fmt"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Request is one container to harden.
type Request struct {
	ID string
	// Bundle is the container's folder. The hardened spec names files in it.
	Bundle  string
	Spec    *specs.Spec
	Profile *profiles.Profile
	Config  *profiles.Config
	Host    Host
	// Catalog is nil for a spec that is judged away from containerd.
	Catalog Catalog
	// Sandbox is the running pod that the container joins, if any.
	Sandbox *Sandbox
}

// Sandbox is what a pod's later containers inherit from its first.
type Sandbox struct {
	Pid      int
	Hostname string
	Limits   Limits
	Egress   profiles.Egress
	Pod      Pod
}

// Result is a hardened spec, and what must exist on the host before it runs.
type Result struct {
	Spec    *specs.Spec
	Changes []wire.Change
	Role    Role
	// Limits hold for the whole sandbox.
	Limits Limits
	// Timeout is the wall-clock time that this container may run. Zero: no limit.
	Timeout time.Duration
	// IdleTimeout is how long it may run on without an exec. Zero: no limit.
	IdleTimeout time.Duration
	// NoNotice keeps the reason for its end out of its output.
	NoNotice bool
	Files    []File
	Binds    []Bind
	Layers   Layers
	// TmpDir, if set, is a folder on disk that must exist.
	TmpDir     string
	TmpDirSize int64
	// CachesMounts is set where each bind that others may change has a hint which says so.
	CachesMounts bool
	EmptyDirs    []EmptyDir
	Live         Live
	// Keeper comes with the pause container of a pod that has emptyDirs.
	Keeper *Keeper
	// Pod is the pod with this container in it.
	Pod Pod
	// Egress is nil for a sandbox with no network.
	Egress *Egress
	// Ports are served on the host, through the network at NetworkPath.
	Ports []profiles.Port
	// Ingress reaches the sandbox in the same way.
	Ingress Ingress
	// Docker is nil under any other engine.
	Docker *Docker

	subject  string
	profile  *profiles.Profile
	host     Host
	asked    Limits
	home     string
	writable []string
	// concealed holds the names under which changes tell of some folders.
	concealed map[string]string
	// What suitTools found.
	ownNpmPrefix, lacksBytecode bool
}

// rules run in this order. A later rule may read what an earlier one wrote.
var rules = []func(*hardening){
	dropUnknownFields,
	filterAnnotations,
	keepPodProfile,
	refuseSteering,
	refusePrivileged,
	refuseDevices,
	isolateNamespaces,
	filterHooks,
	cutNetwork,
	publishPorts,
	sealRoot,
	forceUser,
	dropCapabilities,
	filterSyscalls,
	applyLimits,
	filterMounts,
	guardLiveMounts,
	reviewFolders,
	boundEmptyDirs,
	chooseHome,
	chooseWritable,
	addScratch,
	suitTools,
	addIdentityFiles,
	grantEgress,
	prepareMountPoints,
	hintMounts,
	orderMounts,
	copyProcess,
	limitCommand,
	sharePodMounts,
}

// hardening is the state that the rules share.
type hardening struct {
	Request
	verdict
	in, out *specs.Spec
	result  *Result
	engine  engine
	// allowed is mounts.allow, resolved on first use.
	allowed []allowedPath
	// scratch holds the tmpfs mounts until all are known and can be sized.
	scratch []scratchMount
	// volumes are the image's, which the engine wanted to mount.
	volumes []string
	// anonymous holds Docker's folders for them, by their places.
	anonymous map[string]*AnonymousVolume
	sealed    *sealed
	wishes    []wish
	// movedRoom is the size of the scratch that became layers.
	movedRoom int64
	// engineHosts is the content of the engine's own /etc/hosts.
	engineHosts []byte
	views       []view
	guardsGit   bool
	// foreignOwner is set when a host folder stays owned by another user.
	foreignOwner bool
}

// Harden returns the spec to run in place of r.Spec, which it leaves alone.
// Its error is a *Refusal.
func Harden(r Request) (*Result, error) {
	h := &hardening{Request: r, in: r.Spec}
	if !h.checkShape() {
		return nil, h.refusal(subjectOf(r), r.Profile)
	}
	h.out = &specs.Spec{Version: specs.Version, Process: &specs.Process{}, Linux: &specs.Linux{}}
	h.result = &Result{Spec: h.out, Role: RoleOf(r.Spec), subject: subjectOf(r), profile: r.Profile, host: r.Host, concealed: map[string]string{}}
	h.engine, h.sealed = h.chooseEngine(), h.findSealed()
	for _, rule := range rules {
		rule(h)
	}
	if len(h.reasons) > 0 {
		return nil, h.refusal(subjectOf(r), r.Profile)
	}
	h.result.Changes = h.changes
	return h.result, nil
}

// subjectOf names the container as its user knows it.
func subjectOf(r Request) string {
	kind, name := "container", ""
	if r.Spec != nil {
		switch RoleOf(r.Spec) {
		case Standalone:
			name = r.Caller().Name
		case Pause:
			kind, name = "pod", r.Spec.Annotations[criSandboxName]
		case PodMember:
			name = r.Spec.Annotations[criContainerName]
		}
	}
	return fmt.Sprintf("%s %q", kind, cmp.Or(name, r.ID))
}
