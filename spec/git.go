package spec

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bellglass/bellglass/internal/gitrepo"
	"github.com/bellglass/bellglass/internal/wire"
)

const maxGitIdentity = 256

func (h *hardening) surveyGit(v view) []gitrepo.Place {
	if h.Profile.Mounts.WritableGit {
		return nil
	}
	places, err := gitrepo.Survey(h.Host, v.path)
	if err != nil {
		h.refuse(wire.RuleHostMount, "cannot tell what git would run in "+v.source.Path+": "+err.Error(),
			"repair the repository, "+h.readOnlyHint()+", or set mounts.writable_git in the profile")
		return nil
	}
	return places
}

// protectGit holds each place wherever a live bind shows it, or a part of it.
func (h *hardening) protectGit(places []gitrepo.Place) {
	places = slices.DeleteFunc(places, h.couldBePruned)
	for _, p := range places {
		if p.Kind == gitrepo.ReadOnly {
			h.noteLinks(p.Path, ReadOnly)
		}
	}
	for _, v := range h.views {
		if !v.live {
			continue
		}
		before := len(h.result.Live.Places)
		var above gitrepo.Place
		for _, p := range places {
			if inside, ok := v.shows(p.Path); ok {
				if h.addPlace(inside, kindOfGit[p.Kind]); p.Kind == gitrepo.Store {
					h.noteCase(filepath.Join(p.Path, "HEAD"))
				}
			} else if within(p.Path, v.path) && p.Kind != gitrepo.Waypoint &&
				(len(p.Path) > len(above.Path) || p.Path == above.Path && p.Kind == gitrepo.ReadOnly) {
				above = p
			}
		}
		if above.Path != "" {
			h.addPlace(v.destination, kindOfGit[above.Kind])
		}
		if len(h.result.Live.Places) > before {
			h.guardsGit = true
			h.changed(wire.RuleHostMount, "in %s, what git would run on the host is read-only", v.destination)
		}
	}
}

// couldBePruned reports whether a place is the record of a worktree that git
// would not find inside. It then stays read-only, like the folder above it.
func (h *hardening) couldBePruned(p gitrepo.Place) bool {
	return p.Kind == gitrepo.Store && filepath.Base(filepath.Dir(p.Path)) == "worktrees" && !slices.ContainsFunc(h.views, func(v view) bool {
		w, ok := gitrepo.WorktreeAt(h.Host, v.path)
		return ok && w.Admin == p.Path || v.destination == v.path && within(v.path, p.Path)
	})
}

// servesWorktree reports whether a bind is the repository of a worktree in
// another. Its other worktrees write it too, and git's locks are plain files.
func (h *hardening) servesWorktree(repository view) bool {
	return slices.ContainsFunc(h.views, func(v view) bool {
		w, ok := gitrepo.WorktreeAt(h.Host, v.path)
		return ok && w.Common == repository.path
	})
}

// anchorWorktrees puts a file where the repository expects each worktree that
// the sandbox sees elsewhere. Without it git would prune that worktree.
func (h *hardening) anchorWorktrees() {
	for _, tree := range h.views {
		w, ok := gitrepo.WorktreeAt(h.Host, tree.path)
		i := slices.IndexFunc(h.views, func(v view) bool { return within(v.path, w.Admin) })
		if !ok || i < 0 {
			continue
		}
		admin, _ := h.views[i].shows(w.Admin)
		expected := path.Clean(w.Back)
		if !path.IsAbs(expected) {
			expected = path.Join(admin, expected)
		}
		if place, ok := h.resolveDestination(expected); ok && h.covering(place) == nil {
			h.addFile(place, []byte("gitdir: "+admin+"\n"))
		}
	}
}

// gitConfig is what /etc/gitconfig gains, if anything.
func (h *hardening) gitConfig() (text string) {
	if h.foreignOwner {
		// git distrusts a repository of another user, and only this file also
		// lifts that for a clone from it.
		text += "[safe]\n\tdirectory = *\n"
	}
	if h.guardsGit {
		// The other way to rebase keeps a list of commands, and tracking is noted in the config.
		text += "[rebase]\n\tbackend = apply\n[branch]\n\tautoSetupMerge = false\n"
		// gc would stop at the other worktrees, which are read-only.
		text += "[gc]\n\tworktreePruneExpire = never\n\treflogExpire = never\n\treflogExpireUnreachable = never\n"
		// It keeps a list of paths, which is read-only.
		text += "[rerere]\n\tenabled = false\n"
		// The shim takes no index with a table that could lead git to other entries.
		text += "[index]\n\trecordOffsetTable = false\n"
	}
	for _, part := range [][2]string{{"name", wire.AnnotationGitName}, {"email", wire.AnnotationGitEmail}} {
		switch value := h.in.Annotations[part[1]]; {
		case len(value) > maxGitIdentity || strings.ContainsFunc(value, unicode.IsControl):
			h.refuse(wire.RuleAnnotations, fmt.Sprintf("the git %s has a control code, or more than %d bytes", part[0], maxGitIdentity),
				"correct user."+part[0]+" in your git config, or the annotation "+part[1])
		case value != "":
			text += fmt.Sprintf("[user]\n\t%s = \"%s\"\n", part[0], strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value))
		}
	}
	return text
}
