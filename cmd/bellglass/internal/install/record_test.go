package install

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// testdata/v1 holds the state folder and the two files that the first release's
// `install --default --allow-mount` left. They are never edited.
func TestVersion1RecordOpensWhole(t *testing.T) {
	r, err := loadRecord("testdata/v1/state")
	assert.NoError(t, err)
	stored, err := os.ReadFile(r.path())
	assert.NoError(t, err)
	again, err := json.MarshalIndent(r, "", "  ")
	assert.NoError(t, err)
	assert.Equal(t, "the record", string(again)+"\n", string(stored))
	assert.Equal(t, "the wrappers", fmt.Sprint(r.paths(roleWrapper)), "[/var/lib/prefix/sbin/nerdctl]")

	for role, c := range map[role]struct{ written, original string }{
		roleContainerd: {"sample.toml", "version = 3\n# Written by hand.\n"},
		roleSettings:   {"config.toml", "version = 1\n"},
	} {
		written, err := readFile("testdata/v1/" + c.written)
		assert.NoError(t, err)
		original, _ := r.original(r.paths(role)[0], written)
		assert.Equal(t, "the backup of "+c.written, string(original.bytes()), c.original)
	}
}

func TestVersion1LinesAreFoundByTheirMarks(t *testing.T) {
	written, err := os.ReadFile("testdata/v1/sample.toml")
	assert.NoError(t, err)
	assert.Equal(t, "the config", string(withoutMarkedBlock(written)), "version = 3\n# Written by hand.\n\n")
}

func TestUnreadableRecordIsRefused(t *testing.T) {
	for _, text := range []string{`{"version": 2}`, `{"version": 1, "files`} {
		_, err := loadRecord(newMachine(t, map[string]string{"record.json": text}).root)
		assert.Contains(t, fmt.Sprint(err), "is damaged or was written by a newer bellglass")
	}
}
