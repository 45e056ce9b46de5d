package filetree

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestSizesThatLie(t *testing.T) {
	// The first claims no bytes, and the second a whole page.
	for _, source := range []string{"/proc/version", "/sys/devices/system/cpu/possible"} {
		var stream, content bytes.Buffer
		assert.NoError(t, Pack(&stream, source))
		_, err := UnpackContent(&stream, &content)
		assert.NoError(t, err)
		assert.Equal(t, source, content.String(), read(t, source))
	}
}

// interfering lets a workload act once the first bytes are on their way.
type interfering struct {
	bytes.Buffer
	act func()
}

func (w *interfering) Write(p []byte) (int, error) {
	if w.Len() == 0 {
		w.act()
	}
	return w.Buffer.Write(p)
}

func TestFileThatChangesMeanwhile(t *testing.T) {
	old := strings.Repeat("o", 4*maxChunk)
	for name, c := range map[string]struct{ next, want string }{
		"grows":        {old + "more", "<nil>"},
		"shrinks":      {"o", "changed during the copy"},
		"is rewritten": {strings.Repeat("n", 5*maxChunk), "changed during the copy"},
	} {
		dir := t.TempDir()
		write(t, dir+"/source", old)
		stream := &interfering{act: func() { write(t, dir+"/source", c.next) }}
		assert.NoError(t, Pack(stream, dir+"/source"))
		_, err := Unpack(t.Context(), stream, Destination{Path: dir + "/copy"})
		assert.Contains(t, fmt.Sprint(name, ": ", err), c.want)
		if content, absent := os.ReadFile(dir + "/copy"); (err == nil) != (absent == nil) || err == nil && string(content) != c.next {
			t.Errorf("%s: the copy has %d bytes (%v)", name, len(content), absent)
		}
	}
}
