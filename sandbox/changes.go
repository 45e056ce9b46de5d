package sandbox

import (
	"cmp"
	"fmt"

	"github.com/bellglass/bellglass/sandbox/internal/review"
)

// Changes is what a sandbox has made of a folder. Its paths and texts come from
// the workload. As JSON it is what 'bellglass diff --json' prints.
type Changes struct {
	// Files has the files, folders and links that differ, but for those in HeldBack and in git's own folders.
	Files []Change `json:"files"`
	// HeldBack are never applied. Conflicts are among Files, and stop an apply.
	HeldBack  []Omission `json:"held_back"`
	Conflicts []Omission `json:"conflicts"`
	// GitFiles counts the changes by which git keeps the sandbox's commits, and Refs has the branches and tags that they move.
	GitFiles int   `json:"git_files"`
	Refs     []Ref `json:"refs"`
	// Digest stands for Files and Refs, for [ApplyOptions].
	Digest string `json:"digest,omitempty"`
	// Interrupted is set while the folder has only a part of an apply.
	Interrupted bool `json:"interrupted,omitempty"`
}

// Change is one path that differs. Before is nil for a new one, and After for one that was removed.
type Change struct {
	Path   string `json:"path"`
	Before *Entry `json:"before"`
	After  *Entry `json:"after"`
	// The rest is set only by [Client.Diff]. Added and Removed count lines.
	Added   int  `json:"added"`
	Removed int  `json:"removed"`
	Binary  bool `json:"binary"`
	// NotInPatch says what of the change a patch cannot carry, if anything.
	NotInPatch string `json:"not_in_patch,omitempty"`
}

// Entry is one version of a path.
type Entry struct {
	// Kind is "file", "folder" or "link", and Mode is in octal.
	Kind   string `json:"kind"`
	Mode   string `json:"mode,omitempty"`
	Size   int64  `json:"size"`
	Target string `json:"target,omitempty"`
}

// Ref is a file in which git keeps a branch, a tag or HEAD, with its text. That is empty where there is no file.
type Ref struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

func changesOf(report review.Report) Changes {
	all := Changes{
		Files: []Change{}, HeldBack: []Omission{}, Conflicts: []Omission{}, Refs: []Ref{},
		GitFiles: report.GitFiles, Digest: report.Digest, Interrupted: report.Interrupted,
	}
	for _, c := range report.Changes {
		all.Files = append(all.Files, Change{c.Path, entryOf(c.Before), entryOf(c.After), c.Added, c.Removed, c.Binary, c.Unpatched})
	}
	for _, held := range report.Held {
		all.HeldBack = append(all.HeldBack, Omission(held))
	}
	for _, conflict := range report.Conflicts {
		all.Conflicts = append(all.Conflicts, Omission(conflict))
	}
	for _, ref := range report.Refs {
		all.Refs = append(all.Refs, Ref(ref))
	}
	return all
}

func entryOf(v review.Version) *Entry {
	if v.Kind == review.Absent {
		return nil
	}
	e := &Entry{Kind: string(v.Kind), Size: v.Size, Target: string(v.Target)}
	if v.Kind != review.Link {
		e.Mode = fmt.Sprintf("%04o", v.Mode)
	}
	return e
}

// Kind is that of the newer version.
func (c Change) Kind() string { return cmp.Or(c.After, c.Before).Kind }
