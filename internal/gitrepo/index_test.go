package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestRepeatedNamesCountAgainstTheLimit(t *testing.T) {
	const nameSize = 4000
	entry := binary.BigEndian.AppendUint16(make([]byte, 40+sha1.Size), nameSize)
	for count, want := range map[int]bool{MaxIndex / nameSize: true, MaxIndex/nameSize + 1: false} {
		index := bytes.Join([][]byte{
			binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x04"), uint32(count)),
			entry, {0}, bytes.Repeat([]byte("a"), nameSize), {0},
			bytes.Repeat(append(entry, 0, 0), count-1), make([]byte, sha1.Size),
		}, nil)
		_, ok := ReadEntries(index, sha1.Size, func(_, _ []byte) bool { return true })
		assert.Equal(t, "it is read", ok, want)
	}
}
