package review

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var usesSHA256 = regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*"?sha256`)

// isSafeIndex reports whether all of an index's paths lie in the working folder. git checks
// a path only as it enters the index, so 'git restore .' would write a forged one anywhere.
func (s *scanner) isSafeIndex(c *Change) bool {
	if c.after.Size > maxIndex {
		return false
	}
	idSize := sha1.Size
	if usesSHA256.MatchString(s.refText(s.base, path.Join(c.repository(), "config"), maxText)) {
		idSize = sha256.Size
	}
	index, err := s.view.content(s.ctx, c.Path, c.After())
	rest, ok := readEntries(index, idSize, func(_, name []byte) bool {
		// A split index has entries with no name, and a sparse one has folders.
		return len(name) == 0 || !slices.ContainsFunc(strings.Split(strings.TrimSuffix(string(name), "/"), "/"), func(part string) bool {
			return part == "" || part == "." || part == ".." || isGitName(part)
		})
	})
	// By this extension, which git looks for near the end, it would find other entries than these.
	const endMarkSpan = 12 + 2*sha256.Size
	return err == nil && ok && len(rest) >= idSize && !bytes.Contains(index[max(len(index)-endMarkSpan, 0):], []byte("EOIE\x00\x00\x00"))
}

// readEntries gives visit each entry's mode, object and flags, without what only caches
// a stat, and its name. It returns what follows them, and whether all were sound.
func readEntries(index []byte, idSize int, visit func(staged, name []byte) bool) (rest []byte, ok bool) {
	const header, modeAt, objectAt, extended, longName = 12, 24, 40, 0x4000, 0xfff
	if len(index) < header || string(index[:7]) != "DIRC\x00\x00\x00" || index[7] < 2 || index[7] > 4 {
		return nil, false
	}
	var name []byte
	rest, isPacked := index[header:], index[7] == 4
	for range binary.BigEndian.Uint32(index[8:]) {
		at := objectAt + idSize + 2
		if len(rest) < at+4 {
			return nil, false
		}
		flags := binary.BigEndian.Uint16(rest[at-2:])
		if flags&extended != 0 {
			at += 2
		}
		staged, dropped := slices.Concat(rest[modeAt:modeAt+4], rest[objectAt:at]), len(name)
		if isPacked { // it says how much of the last name's end to drop, in one byte or two
			if dropped, at = int(rest[at]), at+1; dropped >= 0x80 {
				if rest[at] >= 0x80 {
					return nil, false
				}
				dropped, at = (dropped-0x7f)<<7+int(rest[at]), at+1
			}
		}
		length := bytes.IndexByte(rest[at:], 0)
		size := (at + length + 8) &^ 7
		if isPacked {
			size = at + length + 1
		}
		if length < 0 || size > len(rest) || dropped > len(name) {
			return nil, false
		}
		name = append(name[:len(name)-dropped], rest[at:at+length]...)
		if len(name) > unix.PathMax || int(flags&longName) != min(len(name), longName) || !visit(staged, name) {
			return nil, false
		}
		rest = rest[size:]
	}
	return rest, true
}
