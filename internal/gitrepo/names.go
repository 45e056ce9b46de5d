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
	return strings.ContainsAny(name, "gG") && gitAlias.MatchString(strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name))
}

// IsIndex reports whether a name in a git folder is the index's, or that of a part of it.
func IsIndex(name string) bool { return name == "index" || strings.HasPrefix(name, "sharedindex.") }

// IsIndexDraft reports whether git renames a file of that name to one for which IsIndex holds.
// A hook of 'git commit -a' has index.lock for its index, and so a lock on that.
func IsIndexDraft(name string) bool {
	return name == "index.lock" || name == "index.lock.lock" || strings.HasPrefix(name, "sharedindex_")
}
