package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var usesSHA256 = regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*"?sha256`)

// MaxIndex holds some two million files.
const MaxIndex = 256 << 20

// IsSafeIndex reports whether all of an index's paths lie in the working folder. git checks
// a path only as it enters the index, so 'git restore .' would write a forged one anywhere.
// config is the repository's.
func IsSafeIndex(index []byte, config string) bool {
	idSize := sha1.Size
	if usesSHA256.MatchString(config) {
		idSize = sha256.Size
	}
	rest, ok := ReadEntries(index, idSize, func(_, name []byte) bool {
		// A split index has entries with no name, and a sparse one has folders.
		return len(name) == 0 || !slices.ContainsFunc(strings.Split(strings.TrimSuffix(string(name), "/"), "/"), func(part string) bool {
			return part == "" || part == "." || part == ".." || IsGitName(part)
		})
	})
	return ok && len(rest) >= idSize && hasNoOtherEntries(index, rest)
}

// hasNoOtherEntries checks the extension that git looks for near the end. It says where
// the others begin, and one of those can have git read the entries from anywhere.
func hasNoOtherEntries(index, extensions []byte) bool {
	const mark, span = "EOIE\x00\x00\x00", 12 + 2*sha256.Size
	_, after, found := bytes.Cut(index[max(len(index)-span, 0):], []byte(mark))
	return !found || len(after) >= 5 && int(binary.BigEndian.Uint32(after[1:])) == len(index)-len(extensions) &&
		!bytes.Contains(after, []byte(mark)) && !bytes.Contains(extensions, []byte("IEOT"))
}

// ReadEntries gives visit each entry's mode, object and flags, without what only caches
// a stat, and its name. It returns what follows them, and whether all were sound.
func ReadEntries(index []byte, idSize int, visit func(staged, name []byte) bool) (rest []byte, ok bool) {
	const header, modeAt, objectAt, extended, longName = 12, 24, 40, 0x4000, 0xfff
	if len(index) < header || string(index[:7]) != "DIRC\x00\x00\x00" || index[7] < 2 || index[7] > 4 {
		return nil, false
	}
	var name []byte
	// A packed entry can repeat a long name, so the file's size alone bounds no work.
	namesLeft := MaxIndex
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
		if namesLeft -= len(name); namesLeft < 0 || len(name) > unix.PathMax || int(flags&longName) != min(len(name), longName) || !visit(staged, name) {
			return nil, false
		}
		rest = rest[size:]
	}
	return rest, true
}
