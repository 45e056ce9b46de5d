package gitrepo

import (
	"regexp"
	"strings"
)

// gitAlias is what one filesystem or another takes for ".git".
var gitAlias = regexp.MustCompile(`(?i)(^|\\)(\.git|git~1)[. ]*($|[:\\])`)

// IsGitName reports whether some filesystem takes a name for ".git".
func IsGitName(name string) bool {
	// HFS+ passes over these when it compares names.
	return len(name) >= len(".git") && strings.ContainsAny(name, "gG") && gitAlias.MatchString(strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name))
}

// IsIndex reports whether a name in a git folder is the index's, that of a part of it, or that of a stash's own.
func IsIndex(name string) bool {
	return name == "index" || strings.HasPrefix(name, "sharedindex.") || strings.HasPrefix(name, "index.stash.") && !IsIndexDraft(name)
}

// IsIndexDraft reports whether git takes a file of that name for an index, or renames it to one.
// A hook of 'git commit' may have index.lock or next-index-PID.lock for its index, and so a lock on that.
func IsIndexDraft(name string) bool {
	return strings.HasPrefix(name, "sharedindex_") ||
		strings.HasSuffix(name, ".lock") && (strings.HasPrefix(name, "index.") || strings.HasPrefix(name, "next-index-"))
}

// PatchOptions, in a git folder, holds what a stopped rebase or am will pass to 'git apply'.
// One such option writes any file. Git always makes it, but leaves it empty unless it is given some.
const PatchOptions = "rebase-apply/apply-opt"
