package spec

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/bellglass/bellglass/internal/hostpath"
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
			path, looseLinks := h.followLinks(entry.Path)
			h.allowed = append(h.allowed, allowedPath{entry.Path, path, entry.Writable, cmp.Or(looseLinks...)})
		}
	}
	return h.allowed
}

// followLinks resolves a host path, which need not exist.
func (h *hardening) followLinks(path string) (resolved string, looseLinks []string) {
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
			return next, append(looseLinks, next)
		}
		if !h.isRootsLink(next, target) {
			looseLinks = append(looseLinks, next)
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return resolved, looseLinks
}

// isRootsLink reports whether root alone decides where a link leads.
func (h *hardening) isRootsLink(link, target string) bool {
	rule := hostpath.Rule{Rootless: h.Host.Rootless(), Lstat: func(path string) (uint32, fs.FileMode, bool) {
		file, err := h.Host.Stat(path)
		return file.UID, file.Mode, err == nil && file.Path == path
	}}
	if !rule.TrustsLinksIn(filepath.Dir(link)) {
		return false
	}
	now, _ := h.Host.Readlink(link)
	return now == target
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
