package audit

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

var small = Limits{File: 4 << 20, Total: 64 << 20}

func open(t *testing.T, dir string, limits Limits) *Log {
	t.Helper()
	log, err := Open(dir, "box", limits)
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	return log
}

func readAll(t *testing.T, path string) (records []Record, damaged int) {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.NoError(t, err)
	damaged, err = Read(bytes.NewReader(content), func(r Record) bool {
		records = append(records, r)
		return true
	})
	assert.NoError(t, err)
	return records, damaged
}

func TestNoFloodDisplacesAnotherKindOfRecord(t *testing.T) {
	bulk := []string{strings.Repeat("x", 2000)}
	kinds := []Record{{Event: Program, Args: bulk}, {Event: Exec, Origin: Origin{Exec: "e"}, Args: bulk}, {Event: Create, Args: bulk}}
	for _, flood := range kinds {
		log := open(t, t.TempDir(), small)
		const floodSize = 2500
		assert.NoError(t, log.Write(Record{Event: Create, Profile: "first"}))
		for _, r := range slices.Concat(kinds, slices.Repeat([]Record{flood}, floodSize)) {
			assert.NoError(t, log.Write(r))
		}
		records, damaged := readAll(t, log.Path())
		count := map[Event]uint64{}
		for i, r := range records[1:] {
			if count[r.Event] += r.events(); r.Seq <= records[i].Seq {
				t.Fatalf("record %d follows %d", r.Seq, records[i].Seq)
			}
		}
		if damaged > 0 || records[0].Profile != "first" || count[Dropped] == 0 {
			t.Errorf("%s: %d damaged, %d dropped, first %+v", flood.Event, damaged, count[Dropped], records[0])
		}
		count[flood.Event] += count[Dropped] - floodSize
		for _, kind := range kinds {
			if count[kind.Event] != 1 {
				t.Errorf("after a flood of %s, %s is off by %d", flood.Event, kind.Event, int(count[kind.Event])-1)
			}
		}
		if info, _ := os.Stat(log.Path()); info.Size() > small.File || info.Mode().Perm() != 0o600 || !(File{Path: log.Path()}).Live() {
			t.Errorf("the file has %d bytes and mode %v, or lost its lock", info.Size(), info.Mode())
		}
	}
}

func TestTheLargestRecordCanBeReadBack(t *testing.T) {
	text := strings.Repeat("\x00", 1<<20)
	for _, item := range []string{text, ""} {
		log := open(t, t.TempDir(), small)
		assert.NoError(t, log.Write(Record{
			Event: Refusal, Origin: Origin{Name: text, Exec: text, Pod: Pod{text, text, text}}, Path: text, Detail: text, Host: text, Rule: text,
			Args:    slices.Repeat([]string{item}, 1e5),
			Reasons: slices.Repeat([]wire.Denial{{Rule: wire.RuleRootFilesystem, Cause: item}}, 1e5),
			Changes: slices.Repeat([]wire.Change{{Rule: wire.RuleRootFilesystem, Detail: item}}, 1e5),
		}))
		if records, damaged := readAll(t, log.Path()); len(records) != 1 || damaged > 0 || !records[0].Truncated {
			t.Errorf("read %d records and %d damaged lines", len(records), damaged)
		}
	}
}

func TestTornLineHidesNothingElse(t *testing.T) {
	log := open(t, t.TempDir(), small)
	assert.NoError(t, log.Write(Record{Event: Create}))
	_, err := log.file.WriteString(strings.Repeat("\x00", 3*maxLine) + "\n\r\n" + `{"version":1,"seq":2,"ev`)
	assert.NoError(t, err)
	assert.NoError(t, log.Close())
	log, err = Resume(log.Path(), small)
	assert.NoError(t, err)
	assert.NoError(t, log.Write(Record{Event: Exit}))
	assert.NoError(t, log.Close())
	if records, damaged := readAll(t, log.Path()); len(records) != 2 || records[1].Seq != 2 || damaged != 2 {
		t.Errorf("got %+v and %d damaged lines", records, damaged)
	}
}

func TestFailedWritesAreCountedLater(t *testing.T) {
	log := open(t, t.TempDir(), small)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	assert.NoError(t, err)
	defer func() { _ = full.Close() }()
	file := log.file
	log.file = full
	if log.Write(Record{Event: Program}) == nil || log.Write(Record{Event: Dropped, Count: 4}) == nil {
		t.Fatal("a write to a full disk succeeded")
	}
	assert.Equal(t, "an offer fails too", log.Offer(Record{Event: Egress}) != nil, true)
	log.file = file
	assert.NoError(t, log.Write(Record{Event: Exit}))
	if records, _ := readAll(t, log.Path()); len(records) != 2 || records[0].Event != Dropped || records[0].Count != 5 {
		t.Errorf("got %+v", records)
	}
}

func TestNewerFormatIsAnError(t *testing.T) {
	_, err := Read(strings.NewReader(`{"version":2,"seq":"new"}`), func(Record) bool { return true })
	if err == nil || !strings.Contains(err.Error(), "upgrade bellglass") {
		t.Errorf("got %v", err)
	}
}

// testdata/v1 holds logs of the first release, which are never edited: one of a
// real sandbox, less most of its "used" records, and one with every field.
func TestVersion1ReadsWhole(t *testing.T) {
	files, err := List("testdata/v1")
	assert.NoError(t, err)
	assert.Equal(t, "the number of logs", len(files), 2)
	for _, file := range files {
		content, err := os.ReadFile(file.Path)
		assert.NoError(t, err)
		records, _ := readAll(t, file.Path)
		var again bytes.Buffer
		events := map[Event]bool{}
		for _, r := range records {
			assert.NoError(t, json.NewEncoder(&again).Encode(r))
			events[r.Event] = true
		}
		assert.Equal(t, file.Path, again.String(), string(content))
		assert.Equal(t, "the kinds of event", len(events), 11)
	}
}

func TestRetentionRemovesTheOldestThatHaveEnded(t *testing.T) {
	dir, limits := t.TempDir(), Limits{File: small.File, Total: 3 * leastCharge}
	foreign := filepath.Join(dir, "notes.jsonl")
	assert.NoError(t, os.WriteFile(foreign, make([]byte, 1<<20), 0o600))
	var paths []string
	for i := range 5 {
		log := open(t, dir, limits)
		paths = append(paths, log.Path())
		assert.NoError(t, os.Chtimes(log.Path(), time.Time{}, time.Unix(int64(1000+i), 0)))
		if i > 0 { // the oldest is still live
			assert.NoError(t, os.RemoveAll(filepath.Join(dir, pruneMarker)))
			assert.NoError(t, log.Close())
		}
	}
	files, err := List(dir)
	assert.NoError(t, err)
	var left []string
	for _, f := range files {
		left = append(left, f.Path)
	}
	if _, err := os.Stat(foreign); err != nil || !slices.Equal(left, []string{paths[0], paths[3], paths[4]}) {
		t.Errorf("left %q of %q; %v", left, paths, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"version":1,"event":"exit","status":0}` + "\n{"))
	f.Fuzz(func(t *testing.T, data []byte) {
		records := 0
		damaged, _ := Read(bytes.NewReader(data), func(Record) bool { records++; return true })
		if lines := bytes.Count(data, []byte("\n")) + 1; records+damaged > lines {
			t.Errorf("%d records and %d damaged in %d lines", records, damaged, lines)
		}
	})
}
