package spec

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/gitrepo"
	"github.com/bellglass/bellglass/internal/wire"
)

// Live is what the shim must uphold for the binds whose writes reach the host
// at once, and outlive the sandbox.
type Live struct {
	// Watch is how closely the shim must follow what gVisor does on the host.
	Watch  Watch
	Claims []Claim
	Places []Place
	// Linked are the files of Places that have other names too, which no path tells.
	Linked []LinkedFile
	// FoldsCase is set where a filesystem takes ".GIT" for ".git".
	FoldsCase bool
	// EmptyDir, if set, must be made for the spec to mount over hidden folders.
	EmptyDir string
}

// Watch is a set of gVisor's calls. Each holds those before it.
type Watch int

// The sets of calls.
const (
	WatchNothing Watch = iota
	// WatchModes keeps setuid and setgid programs off the host.
	WatchModes
	// WatchChanges also keeps Places from being changed.
	WatchChanges
	// WatchOpens also keeps hidden Places from being read.
	WatchOpens
)

// Claim asks to be the only sandbox that writes a file or a folder, or with
// Shared one of several that all say so.
type Claim struct {
	Source HostFile
	// Origin is another path of Source, if that is a bind mount.
	Origin string
	Shared bool
}

// Place is a path inside the container, which need not exist. The nearest one
// above a file decides, and no folder above a Place can be moved.
type Place struct {
	Path string
	Kind PlaceKind
}

// LinkedFile is ReadOnly or Hidden under all its names.
type LinkedFile struct {
	Device, Inode uint64
	Kind          PlaceKind
}

// PlaceKind says what may be done there. Of two at one path, the later kind holds.
type PlaceKind int

// The kinds of place.
const (
	// Waypoint only stays where it is.
	Waypoint PlaceKind = iota
	Writable
	// GitStore takes writes, but no link.
	GitStore
	ReadOnly
	Hidden
)

var kindOfGit = map[gitrepo.Kind]PlaceKind{gitrepo.Waypoint: Waypoint, gitrepo.Store: GitStore, gitrepo.ReadOnly: ReadOnly}

// view is a bind of the caller's files.
type view struct {
	destination string
	source      HostFile
	// path is where the source really lies: kubelet binds a subPath under a name of its own.
	path string
	live bool
}

func (h *hardening) noteView(destination string, b Bind, kind sourceKind) {
	if kind != hostPath && kind != podHostSubPath && kind != engineVolume && kind != podStorage {
		return
	}
	v := view{destination, b.Source, b.Source.Path, b.Writable}
	if kind == podHostSubPath || kind == podStorage {
		v.path = h.Host.Origin(v.path)
	}
	h.views = append(h.views, v)
}

// shows returns where a host path appears through the view.
func (v view) shows(hostPath string) (inside string, ok bool) {
	parts, ok := below(v.path, hostPath)
	return path.Join(v.destination, path.Join(parts...)), ok
}

// guardLiveMounts takes the traps out of a writable host folder.
func guardLiveMounts(h *hardening) {
	live, shared := &h.result.Live, h.isShared()
	writers := "no second writer"
	if shared {
		writers = "other writers that say it is shared"
	}
	if h.result.Docker != nil && (h.result.Docker.SharesRoot || len(h.anonymous) > 0) {
		live.Watch = WatchModes // docker cp would give a setuid program to whoever copies it out
	}
	var places []gitrepo.Place
	for _, v := range h.views {
		if !v.live {
			h.keepInPlace(v)
			continue
		}
		live.Watch = WatchModes
		h.addPlace(v.destination, Writable)
		if !h.servesWorktree(v) {
			live.Claims = append(live.Claims, Claim{v.source, h.Host.Origin(v.source.Path), shared})
			h.changed(wire.RuleHostMount, "%s admits %s", v.destination, writers)
		}
		h.changed(wire.RuleHostMount, "%s takes no setuid or setgid program", v.destination)
		places = append(places, h.surveyGit(v)...)
	}
	h.protectGit(places)
	h.anchorWorktrees()
	h.hide()
	for _, p := range live.Places {
		switch p.Kind {
		case Hidden:
			live.Watch = WatchOpens
		case GitStore, ReadOnly:
			live.Watch = max(live.Watch, WatchChanges)
		}
	}
	if len(live.Linked) > 0 {
		live.Watch = max(live.Watch, WatchChanges)
	}
	if h.result.Role == Pause {
		live.Watch = h.watchForPod()
	}
}

// watchForPod decides before any container is known, since gVisor starts now.
func (h *hardening) watchForPod() Watch {
	if h.in.Annotations[wire.AnnotationHide] != "" {
		return WatchOpens
	}
	var plugins []string
	if pod, ok := h.engine.(cri); ok && pod.dir != "" {
		plugins, _ = h.Host.ReadDir(filepath.Join(pod.dir, "volumes")) // kubelet has mounted them all
	}
	if slices.ContainsFunc(plugins, func(name string) bool { return volumePlugins[name] == podStorage }) ||
		slices.ContainsFunc(h.allowedPaths(), func(entry allowedPath) bool { return entry.writable }) {
		return WatchChanges
	}
	return WatchNothing
}

func (h *hardening) isShared() bool {
	word := strings.ToLower(strings.TrimSpace(h.in.Annotations[wire.AnnotationShared]))
	if word != "" && word != "true" && word != "false" {
		h.refuse(wire.RuleAnnotations, "the annotation "+wire.AnnotationShared+" is neither true nor false", `write "true", or remove it`)
	}
	return word == "true"
}

// keepInPlace holds a read-only part of a writable bind by its name too. Its
// mount alone would move with a parent, and vanish if the host replaced the file.
func (h *hardening) keepInPlace(part view) {
	for _, whole := range h.views {
		if inside, ok := whole.shows(part.path); ok && whole.live && inside == part.destination {
			h.addPlace(inside, ReadOnly)
			h.noteCase(part.path)
		}
	}
}

// noteCase finds out whether a file also answers to its name in the other case.
func (h *hardening) noteCase(hostPath string) {
	dir, name := filepath.Split(hostPath)
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	if _, err := h.Host.Stat(dir + other); err == nil {
		names, _ := h.Host.ReadDir(dir)
		h.result.Live.FoldsCase = h.result.Live.FoldsCase || !slices.Contains(names, other)
	}
}

// noteLinks looks for hard links to a file, or to those directly in a folder.
func (h *hardening) noteLinks(hostPath string, kind PlaceKind) {
	names, _ := h.Host.ReadDir(hostPath)
	for _, name := range append(names, ".") {
		if file, err := h.Host.Stat(filepath.Join(hostPath, name)); err == nil && file.HardLinked {
			h.result.Live.Linked = append(h.result.Live.Linked, LinkedFile{file.Device, file.Inode, kind})
		}
	}
}

func (h *hardening) addPlace(inside string, kind PlaceKind) {
	h.result.Live.Places = append(h.result.Live.Places, Place{inside, kind})
}

// Subject names the container, or the pod, as its user knows it.
func (r *Result) Subject() string { return r.subject }
