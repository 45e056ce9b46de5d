package inside

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestContentIsWholeOnlyWithItsEnd(t *testing.T) {
	content := strings.Repeat("0123456789", MaxFrame/4)
	var stream bytes.Buffer
	out := &Sender{To: &stream}
	_, err := io.WriteString(out, content)
	assert.NoError(t, errors.Join(err, out.Conclude(nil)))

	got, err := io.ReadAll(&Receiver{From: bytes.NewReader(stream.Bytes())})
	assert.NoError(t, err)
	assert.Equal(t, "the content is the same", string(got) == content, true)
	for _, size := range []int{0, 1, headerSize, headerSize + MaxFrame, stream.Len() - headerSize, stream.Len() - 1} {
		_, err := io.ReadAll(&Receiver{From: bytes.NewReader(stream.Bytes()[:size])})
		assert.Equal(t, fmt.Sprint("the error after ", size, " bytes"), err, io.ErrUnexpectedEOF)
	}
}

func TestAFailureKeepsItsErrno(t *testing.T) {
	var stream bytes.Buffer
	assert.NoError(t, (&Sender{To: &stream}).Conclude(&fs.PathError{Op: "open", Path: "/a", Err: syscall.ENOENT}))
	_, err := Hear[Entry](&Receiver{From: &stream})
	assert.Equal(t, "the text", err.Error(), "open /a: no such file or directory")
	assert.Equal(t, "it matches ErrNotExist", errors.Is(err, fs.ErrNotExist), true)
}

func FuzzReceiver(f *testing.F) {
	for _, seed := range []string{"d\xff\xff\xff\xff", "d\x00\x00\x00\x00", "m\x00\x00\x00\x02{}z\x00\x00\x00\x00", "f\x00\x00\x00\x01[", "?\x00\x00\x00\x01x"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		in := &Receiver{From: bytes.NewReader(stream)}
		for frames := 1; ; frames++ {
			kind, content, err := in.Next()
			if len(in.buffer) > MaxFrame || err == nil && (frames*headerSize > len(stream) || kind != Message && len(content) == 0) {
				t.Fatalf("frame %d is %q with %d bytes, and %d are held", frames, kind, len(content), len(in.buffer))
			} else if err != nil {
				return
			}
		}
	})
}
