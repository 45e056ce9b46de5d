package review

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// The sample was stored by version 1, as an apply began. git cannot hold its upper folder's marks.
func TestStoredReviewCanBeFinishedAndUndone(t *testing.T) {
	r := newRig(t)
	sample, err := filepath.Abs("testdata/v1")
	assert.NoError(t, err)
	r.sh(r.dir, "cp -r "+sample+" store; sed -i 's|/home/me/project|"+r.host+"|' store/task/review.json")
	r.sh(r.upper, "chmod 644 edited; chmod 755 made; ln -s edited \"$(printf 'made/caf\\351')\"; gone removed")
	r.sh(r.host, "echo before >edited; echo removed >removed")
	before := snap(t, r.host)

	assert.Equal(t, "whether it is interrupted", r.diff(DiffOptions{}).Interrupted, true)
	r.apply()
	r.wantHost("after the apply", snapshot{"edited": `file 644 "after\n"`, "made": "folder 755", "made/caf\xe9": "link edited", "made/empty": `file 644 ""`})
	assert.Equal(t, "whether anything is pending", r.isPending(), false)
	r.undo()
	r.wantHost("after the undo", before)
}

func TestStore(t *testing.T) {
	r := started(t, "")
	_, err := r.store.Create(Record{Name: "task"})
	assert.Equal(t, "whether the name is taken", errors.Is(err, fs.ErrExist), true)
	assert.Equal(t, "the modes", r.sh(r.dir, "stat -c %a store store/*"), "700\n700")

	record := filepath.Join(string(r.store), "task", recordFile)
	text, err := os.ReadFile(record)
	assert.NoError(t, err)
	for content, want := range map[string]string{strings.Replace(string(text), `"version":1`, `"version":2`, 1): "upgrade bellglass", "": "is damaged"} {
		assert.NoError(t, os.WriteFile(record, []byte(content), 0o600))
		_, err = r.store.Open("task")
		assert.Contains(t, fmt.Sprint(err), want)
	}
	r.sandbox("mkdir -p sealed/in; chmod 0 sealed")
	assert.NoError(t, r.store.Drop("task"))
	assert.Equal(t, "what is left", r.sh(r.dir, "ls -A store"), "")
}
