package spec

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// allowedPath is an entry of mounts.allow, with its links followed.
type allowedPath struct {
	listed, path string
	writable     bool
	// looseLink is a link on the way that a sandbox could have planted, in a
	// writable mount, to point the entry anywhere. Such an entry grants nothing.
	looseLink string
}

func (h *hardening) allowedPaths() []allowedPath {
	if h.allowed == nil {
		for _, entry := range h.Profile.Mounts.Allow {
			path, looseLink := h.followLinks(entry.Path)
			h.allowed = append(h.allowed, allowedPath{entry.Path, path, entry.Writable, looseLink})
		}
	}
	return h.allowed
}

// followLinks resolves a host path, which need not exist.
func (h *hardening) followLinks(path string) (resolved, looseLink string) {
	resolved = "/"
	for todo, links := strings.Split(path, "/"), 0; len(todo) > 0; {
		next := filepath.Join(resolved, todo[0])
		todo = todo[1:]
		target, isLink := h.Host.Readlink(next)
		if !isLink {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return next, next
		}
		if looseLink == "" && !h.isRootsLink(next, target) {
			looseLink = next
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return resolved, looseLink
}

// unmappedID is how the host's root looks from a user namespace.
const unmappedID = 65534

// copiedUp are the folders that RootlessKit fills with links of its own.
var copiedUp = []string{"/etc", "/run", "/var/lib"}

// isRootsLink reports whether root alone decides where a link leads. It goes
// from the top down, and reads the link last: what it has passed cannot change.
func (h *hardening) isRootsLink(link, target string) bool {
	dir := "/"
	for name := range strings.SplitSeq(link[1:], "/") {
		next := filepath.Join(dir, name)
		if !h.isRootsFolder(dir, next != link) {
			return false
		}
		dir = next
	}
	now, _ := h.Host.Readlink(link)
	return now == target
}

// isRootsFolder reports whether root alone can write a folder. With orSticky,
// it is enough that nobody else can replace root's entries, as in /tmp.
func (h *hardening) isRootsFolder(path string, orSticky bool) bool {
	root := uint32(0)
	if h.Host.Rootless() {
		if slices.Contains(copiedUp, path) {
			return true
		}
		root = unmappedID
	}
	dir, err := h.Host.Stat(path)
	return err == nil && dir.Path == path && dir.UID == root && (dir.Mode&0o022 == 0 || orSticky && dir.Mode&fs.ModeSticky != 0)
}

// allowance finds the entry of mounts.allow nearest to path, so that a
// read-only entry holds inside a writable one.
func (h *hardening) allowance(path string, contains func(dir, path string) bool) (allowed, writable bool) {
	nearest := ""
	for _, entry := range h.allowedPaths() {
		if !contains(entry.path, path) {
			continue
		}
		allowed = allowed || entry.looseLink == ""
		// A loose link may still take write access away.
		if len(entry.path) >= len(nearest) && (entry.looseLink == "" || !entry.writable) {
			writable = entry.writable || writable && entry.path == nearest
			nearest = entry.path
		}
	}
	return allowed, allowed && writable
}
