package diagnose

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
)

func TestTheLatestOfAnIDAndANameIsTold(t *testing.T) {
	dir := t.TempDir()
	for _, id := range []string{"web", "0123456789abcdef", "other"} {
		origin := audit.Origin{Sandbox: id, Container: id}
		if isGenerated(id) {
			origin.Name = "web"
		}
		write(t, dir, record(audit.Create, origin, ""))
	}
	var summary Summary
	_, err := Query{Dir: dir, Target: "web"}.Latest(Visitor{Record: summary.Add})
	assert.NoError(t, err)
	assert.Equal(t, "the sandbox", summary.Sandbox, "0123456789abcdef")
}

func TestLogsOfTheFirstReleaseAreFound(t *testing.T) {
	const dir = "../../../../internal/audit/testdata/v1"
	for _, id := range []string{"5d1c", "sample"} {
		var summary Summary
		_, err := Query{Dir: dir, Target: id}.Latest(Visitor{Record: summary.Add})
		assert.NoError(t, err)
		assert.Contains(t, summary.String(), "sandbox "+id, "Denied:\n  ")
	}
}

// crowd fills a folder with as many logs as the default cap holds. All have ended.
func crowd(b *testing.B) (dir string, idOf func(int) string) {
	b.Helper()
	dir, idOf = b.TempDir(), func(i int) string { return fmt.Sprintf("%012x%052d", i, 0) }
	start := time.Now().Add(-24 * time.Hour).UTC()
	for i := range 16_000 {
		origin := audit.Origin{Sandbox: idOf(i), Container: idOf(i), Name: fmt.Sprintf("job-%d-of-many", i), Trace: fmt.Sprintf("trace-%d-of-many", i)}
		var log []byte
		for seq, event := range []audit.Event{audit.Create, audit.Program, audit.Exit} {
			line, err := json.Marshal(audit.Record{Version: 1, Seq: uint64(seq + 1), Event: event, Origin: origin})
			assert.NoError(b, err)
			log = append(append(log, line...), '\n')
		}
		name := start.Add(time.Duration(i)*time.Second).Format("20060102T150405.000000Z_") + idOf(i) + ".jsonl"
		assert.NoError(b, os.WriteFile(filepath.Join(dir, name), log, 0o600))
	}
	assert.NoError(b, os.Chtimes(dir, start, start))
	return dir, idOf
}

func BenchmarkAmong16000Logs(b *testing.B) {
	dir, idOf := crowd(b)
	for name, query := range map[string]Query{
		"why ID": {Target: idOf(0)}, "why short ID": {Target: idOf(0)[:shortIDLength]},
		"why oldest name": {Target: "job-0-of-many"}, "why oldest trace": {Trace: "trace-0-of-many"},
	} {
		b.Run(name, func(b *testing.B) {
			query.Dir = dir
			for b.Loop() {
				var summary Summary
				_, err := query.Latest(Visitor{Record: summary.Add})
				assert.NoError(b, err)
				assert.Equal(b, "the sandbox", summary.Sandbox, idOf(0))
			}
		})
	}
	b.Run("one idle round of follow", func(b *testing.B) {
		folder := arrivals{dir: dir}
		_, err := folder.next()
		assert.NoError(b, err)
		for b.Loop() {
			files, err := folder.next()
			assert.NoError(b, err)
			assert.Equal(b, "the new logs", len(files), 0)
		}
	})
}
