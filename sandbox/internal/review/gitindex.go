package review

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/bellglass/bellglass/internal/gitrepo"
)

// stagedFile holds what state.Staged begins with.
const stagedFile = "staged.json"

func (s *scanner) isSafeIndex(c *Change) bool {
	if c.after.Size > gitrepo.MaxIndex {
		return false
	}
	index, err := s.view.content(s.ctx, c.Path, c.After())
	return err == nil && gitrepo.IsSafeIndex(index, s.refText(s.base, path.Join(c.repository(), "config"), maxText))
}

func isIndex(name string, isGits bool) bool { return isGits && path.Base(name) == "index" }

// stagedIn stands for what an index has staged, or is empty. It stays the same
// when git only refreshes the index, as an editor's 'git status' does all day.
func stagedIn(t tree, name string) string {
	file, err := t.open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	index := make([]byte, min(entryOf(file).Size, gitrepo.MaxIndex))
	if _, err := io.ReadFull(file, index); err != nil {
		return ""
	}
	return sumEntries(index)
}

func isSameStaged(a, b string) bool { return a != "" && a == b }

// noteStaged records what is staged at the start. Where it cannot, a refreshed index counts as changed.
func (r *Review) noteStaged() {
	for i, folder := range r.Folders {
		host, err := openTree(string(folder.Path))
		if err != nil {
			continue
		}
		staged := byPath[string]{".git/index": stagedIn(host, ".git/index")}
		worktrees, _ := host.names("worktrees")
		for _, name := range worktrees {
			index := path.Join("worktrees", name, "index")
			staged[index] = stagedIn(host, index)
		}
		host.close()
		text, _ := json.Marshal(staged)
		_ = os.WriteFile(filepath.Join(r.partDir(i), stagedFile), text, 0o600)
	}
}

// sumEntries is empty for an index that it cannot read.
func sumEntries(index []byte) string {
	hash := sha256.New()
	if _, ok := gitrepo.ReadEntries(index, sha1.Size, func(staged, name []byte) bool {
		hash.Write(staged)
		hash.Write(name)
		return true
	}); !ok {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// stagedInCopy reads the last journal's copy of an index.
func (p *part) stagedInCopy(v Version) string {
	copies, err := openTree(p.copiesDir(p.Last))
	if err != nil {
		return ""
	}
	defer copies.close()
	return stagedIn(copies, v.Sum)
}
