package review

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
)

// stagedFile holds what state.Staged begins with.
const stagedFile = "staged.json"

func isIndex(name string, isGits bool) bool { return isGits && path.Base(name) == "index" }

// stagedIn stands for what an index has staged, or is empty. It stays the same
// when git only refreshes the index, as an editor's 'git status' does all day.
func stagedIn(t tree, name string) string {
	file, err := t.open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	index := make([]byte, min(entryOf(file).Size, maxPatchedFile))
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

// sumEntries takes each entry's mode, object, flags and name, without what only
// caches a stat. It is empty unless the index has version 2 or 3.
func sumEntries(index []byte) string {
	const header, modeAt, objectAt, flagsAt, nameAt, extended = 12, 24, 40, 60, 62, 0x40
	if len(index) < header || string(index[:7]) != "DIRC\x00\x00\x00" || index[7] != 2 && index[7] != 3 {
		return ""
	}
	hash, rest := sha256.New(), index[header:]
	for range binary.BigEndian.Uint32(index[8:]) {
		if len(rest) < nameAt+2 {
			return ""
		}
		start := nameAt
		if rest[flagsAt]&extended != 0 {
			start += 2
		}
		length := bytes.IndexByte(rest[start:], 0)
		size := (start + length + 8) &^ 7
		if length < 0 || size > len(rest) {
			return ""
		}
		hash.Write(rest[modeAt : modeAt+4])
		hash.Write(rest[objectAt:size])
		rest = rest[size:]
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
