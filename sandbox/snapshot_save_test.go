package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestASaveTakesNoMoreThanScratchAndImage(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "files"))
	assert.NoError(t, err)
	defer func() { _ = file.Close() }()
	bounded := &boundedFile{file: file, left: 10, more: func() (int64, error) { return 5, nil }}
	for range 3 {
		_, err = bounded.Write([]byte("12345"))
		assert.NoError(t, err)
	}
	_, err = bounded.Write([]byte("6"))
	assert.Contains(t, fmt.Sprint(err), "more files than it has room for")
	info, err := file.Stat()
	assert.NoError(t, err)
	assert.Equal(t, "the size", info.Size(), 15)
}
