package stdio

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

// disk takes as many bytes as it has room for.
type disk struct {
	strings.Builder
	room int
}

func (d *disk) Write(p []byte) (n int, err error) {
	if n = min(len(p), d.room); n < len(p) {
		err = unix.ENOSPC
	}
	d.room -= n
	_, _ = d.Builder.Write(p[:n])
	return n, err
}

func TestOutputResumesAfterAMark(t *testing.T) {
	log := &disk{room: 3}
	out := marking{sink: struct{ io.Writer }{log}, drops: &drops{}}
	for _, text := range []string{"first", "second", "third"} {
		if text == "third" {
			log.room = 1000
		}
		_, err := out.Write([]byte(text))
		assert.NoError(t, err)
	}
	assert.Equal(t, "the log", log.String(), "fir\nbellglass: 8 bytes of output were dropped here, as they could not be written\nthird")
	assert.Equal(t, "the count", out.drops.bytes, 8)
}

func TestOutputForAClientThatLeftIsCounted(t *testing.T) {
	for leaves, want := range map[bool]int64{false: 0, true: 1000} {
		path := filepath.Join(t.TempDir(), "out")
		assert.NoError(t, unix.Mkfifo(path, 0o600))
		client, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		assert.NoError(t, err)
		streams, err := Open(t.Context(), "id", endpoints.Stdio{Stdout: path})
		assert.NoError(t, err)
		if assert.NoError(t, client.Close()); leaves {
			streams.Detach()
		}
		var dropped int64
		streams.ReportDrops(func(bytes int64) { dropped += bytes })
		_, err = streams.Child()[1].Write(make([]byte, 1000))
		assert.NoError(t, err)
		streams.Close()
		assert.Equal(t, "the bytes dropped", dropped, want)
	}
}
