package spec

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// WorkDir is the folder of the bundle under which the hardened spec names
// its files and binds.
const WorkDir = "bellglass"

// Access is how a bind's files become usable by the sandbox's user.
type Access int

// The kinds of access.
const (
	// AsIs leaves owners alone.
	AsIs Access = iota
	// MapOwner shows the files of the source's owner as the user's, through an
	// idmapped mount. That owner is root only on a read-only bind.
	MapOwner
	// ChownTree gives the user all that root owns in an engine's volume.
	ChownTree
	// ChownTop gives the user the top folder alone.
	ChownTop
	// Capped puts a small file in memory in place of the source, to be copied
	// over the source when the container ends.
	Capped
)

// Bind is a host file or folder that the rules checked. runsc opens sources
// late and by name, so the spec names Target, and the shim must put that very
// file there.
type Bind struct {
	Source   HostFile
	Target   string
	Writable bool
	Access   Access
	// Stack, in the place of Source, holds the layers of an image, as a read-only overlay.
	Stack *specs.Mount
	// ReviewStore, if set, is the host's folder that takes all writes in the place of Source.
	ReviewStore string
}

// sourceKind says who made a bind's source, which decides its rule.
type sourceKind int

const (
	hostPath       sourceKind = iota
	hostSys                   // a part of the host's /sys, in its own place
	engineFile                // /etc/hosts and the like
	engineVolume              // a volume that the user asked nerdctl for
	imageVolume               // VOLUME in the image
	engineInit                // the program of --init
	imageMount                // another image, which the engine mounts read-only
	podShm                    // the /dev/shm that a pod's containers share
	podEmptyDir               // emptyDir
	podConfig                 // configMap, secret, downward API, image
	podToken                  // the automatic service-account token
	podProjected              // any other projected volume
	podStorage                // a persistent or CSI volume
	podUnknown                // a kind of volume that no rule knows
	podHostSubPath            // subPath of a hostPath
	podTerminationLog
)

func (h *hardening) judgeBind(m specs.Mount) {
	path := m.Source
	if !filepath.IsAbs(path) {
		path = filepath.Join(h.Bundle, path)
	}
	source, statErr := h.Host.Stat(path)
	if statErr != nil {
		source = HostFile{Path: filepath.Clean(path)}
	}
	kind := h.engine.classify(m, source)
	if h.settledWithoutSource(kind, m, source) {
		return
	}
	bind := Bind{Source: source, Writable: !isReadOnly(m)}
	if (kind == hostPath || kind == podHostSubPath) && !h.allowHostPath(m, bind, kind) {
		return
	}
	switch {
	case statErr == nil && h.refuseLooseLink(path, source, kind):
	case statErr != nil:
		h.refuse(wire.RuleMounts, "cannot read the source of "+m.Destination+": "+statErr.Error(), "create it first")
	case hasOption(m, "slave", "rslave"):
		// What was checked is pinned, and a later mount would come in unjudged, and writable.
		h.refuse(wire.RuleMounts, "the mount at "+m.Destination+" asks for the host's later mounts, which never reach a sandbox",
			h.engine.hint("drop the slave or rslave option", "remove mountPropagation: HostToContainer"))
	case !source.Mode.IsDir() && !source.Mode.IsRegular():
		h.refuse(wire.RuleHostMount, source.Path+" is a socket, a device or a pipe", "mount only files and folders")
	case h.grantAccess(kind, m, &bind):
		h.noteView(m.Destination, bind, kind)
		noexec := isNoexec(m) || kind == podShm || !h.Profile.Scratch.Exec && h.sandboxesCanWrite(source, kind)
		options := h.mountOptions(m.Destination, bind.Writable, noexec)
		h.out.Mounts = append(h.out.Mounts, specs.Mount{
			Destination: m.Destination, Type: "bind", Source: h.pin(bind), Options: append([]string{"rbind", "rprivate"}, options...),
		})
	}
}

// mountImageStack mounts an image of several layers, which comes as an overlay.
func (h *hardening) mountImageStack(asked specs.Mount, destination string) {
	options := append([]string{"rbind", "rprivate"}, h.mountOptions(destination, false, false)...)
	source := h.pin(Bind{Source: HostFile{Mode: fs.ModeDir}, Stack: &asked})
	h.out.Mounts = append(h.out.Mounts, specs.Mount{Destination: destination, Type: "bind", Source: source, Options: options})
}

// settledWithoutSource handles the kinds whose source never gets inside.
func (h *hardening) settledWithoutSource(kind sourceKind, m specs.Mount, source HostFile) bool {
	switch {
	case h.result.Role == Pause && (kind == engineFile || kind == podShm):
		h.changed(wire.RuleMounts, "dropped %s, which a pause container does not use", m.Destination)
	case kind == engineFile:
		h.copyEngineFile(m.Destination, source.Path)
	case kind == imageVolume:
		h.volumes = append(h.volumes, m.Destination)
	case kind == podShm && h.Profile.Scratch.Shm.Size == 0:
		h.changed(wire.RuleMounts, "dropped %s, which the profile does not give", m.Destination)
	case kind == podToken && !h.Profile.Mounts.KeepTokens:
		h.changed(wire.RuleMounts, "dropped the service-account token")
	case kind == podProjected && !h.Profile.Mounts.KeepTokens:
		h.refuse(wire.RuleMounts, "the projected volume at "+m.Destination+" may hold a service-account token",
			"mount the configMap, secret or downwardAPI as volumes of their own, or use a profile with mounts.keep_tokens")
	case kind == podUnknown:
		h.refuse(wire.RuleMounts, "the volume at "+m.Destination+" is of a kind that bellglass does not know",
			"use an emptyDir, configMap, secret, downwardAPI or persistentVolumeClaim")
	default:
		return false
	}
	return true
}

func (h *hardening) copyEngineFile(destination, source string) {
	content, err := h.Host.ReadFile(source)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		h.refuse(wire.RuleMounts, "cannot read the engine's "+destination+": "+err.Error(), "remove the container and create it again")
	case filepath.Base(source) == "hosts" || filepath.Base(source) == "etc-hosts":
		h.engineHosts = content
	default:
		h.addFile(destination, content)
		h.changed(wire.RuleMounts, "%s became read-only", destination)
	}
}

// pin adds a bind to the result and returns the path that runsc will be given.
func (h *hardening) pin(b Bind) string {
	b.Target = filepath.Join(h.Bundle, WorkDir, "binds", strconv.Itoa(len(h.result.Binds)))
	h.result.Binds = append(h.result.Binds, b)
	return b.Target
}
