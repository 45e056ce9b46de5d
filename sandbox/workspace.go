package sandbox

import (
	"encoding/csv"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/gitrepo"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

const workspaceDir = "/workspace"

// allMounts returns the workspace, then the repository of which it is a
// worktree, if any, and then the other mounts.
func (o Options) allMounts() ([]Mount, error) {
	if o.Workspace == "" {
		if o.SamePath {
			return nil, fault.Refusef("add --workspace DIR", "there is no workspace to mount at its own path")
		}
		return o.Mounts, nil
	}
	source, err := hostPath(o.Workspace)
	if err != nil {
		return nil, err
	}
	if !isFolder(source) {
		return nil, fault.Refusef("name its folder, or use --mount", "the workspace %s is not a folder", o.Workspace)
	}
	writable := !o.Review
	mounts := []Mount{{Source: source, Target: workspaceDir, Writable: writable}}
	if o.SamePath {
		mounts[0].Target = source
	}
	if w, ok := gitrepo.WorktreeAt(gitrepo.Local{}, source); ok {
		target := path.Join(w.Named, "../..")
		if !path.IsAbs(target) {
			target = path.Join(mounts[0].Target, target)
		}
		if !slices.ContainsFunc(o.Mounts, func(m Mount) bool { return path.Clean(m.Target) == target }) {
			mounts = append(mounts, Mount{Source: w.Common, Target: target, Writable: writable})
		}
	}
	return append(mounts, o.Mounts...), nil
}

// annotate tells the shim what the options say of r's mounts.
func (o Options) annotate(r *task.Request) error {
	if r.Annotations == nil {
		r.Annotations = map[string]string{}
	}
	if o.Shared {
		r.Annotations[wire.AnnotationShared] = "true"
	}
	if o.Workspace != "" {
		r.Dir = r.Mounts[0].Destination
		addGitIdentity(r.Annotations, r.Mounts[0].Source)
	}
	var hidden []string
	for _, given := range o.Hide {
		inside, err := o.placeOf(given, r)
		if err != nil {
			return err
		}
		hidden = append(hidden, inside)
	}
	if hidden == nil {
		return nil
	}
	var list strings.Builder
	err := csv.NewWriter(&list).WriteAll([][]string{hidden})
	r.Annotations[wire.AnnotationHide] = strings.TrimSuffix(list.String(), "\n")
	return err
}

// placeOf says where the sandbox sees a path of Hide. The shim follows its links.
func (o Options) placeOf(given string, r *task.Request) (string, error) {
	if given == "" || !utf8.ValidString(given) {
		return "", fault.Refusef("name a file or a folder, in UTF-8", "cannot hide %q", given)
	}
	onHost := given
	if o.Workspace != "" && !filepath.IsAbs(given) {
		onHost = filepath.Join(r.Mounts[0].Source, given)
	}
	onHost, err := filepath.Abs(onHost)
	if err != nil {
		return "", err
	}
	// The nearest folder that is mounted, under whichever name it was given.
	for dir := onHost; dir != "/"; dir = filepath.Dir(dir) {
		resolved, _ := hostpath.Resolve(dir)
		for _, m := range r.Mounts {
			if m.Type == "bind" && m.Source == resolved {
				return path.Join(m.Destination, strings.TrimPrefix(onHost, dir)), nil
			}
		}
	}
	return onHost, nil // as the sandbox sees it
}
