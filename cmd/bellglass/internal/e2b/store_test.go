package e2b

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bellglass/bellglass/test/assert"
)

func TestVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s, err := openStore(dir)
	assert.NoError(t, err)
	defer s.close()
	const cut, newer = "e2bbbbbbbbbbbbbbbbbb", "e2bccccccccccccccccc"
	assert.NoError(t, os.WriteFile(s.path(cut), []byte(`{"vers`), 0o600))
	assert.NoError(t, os.WriteFile(s.path(newer), []byte(`{"version":2,"id":"`+newer+`"}`), 0o600))

	var told []string
	records, err := s.load(func(line string) { told = append(told, line) })
	assert.NoError(t, err)
	at := func(minute int) time.Time { return time.Date(2026, 12, 30, 5, minute, 0, 0, time.UTC) }
	assert.Equal(t, "the difference", cmp.Diff(records, []record{{
		Version: 1, ID: ownID, Template: "base", Metadata: map[string]string{"team": "x"}, Env: map[string]string{"A": "b"},
		Created: at(0), Started: at(10), End: at(15), Timeout: 5 * time.Minute, Paused: true, AutoPause: true, AutoResume: true,
		Network:  network{AllowOut: []string{"one.test"}, DenyOut: []string{allTraffic}, Public: new(false), MaskRequestHost: "app.test"},
		Internet: new(true), Offered: []string{"one.test", "two.test"}, Contexts: map[string]string{"abc": "/tmp"},
	}}), "")
	assert.Contains(t, strings.Join(told, "\n"), "bellglass rm "+cut, "from a newer release")
}
