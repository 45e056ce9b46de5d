package aside

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
)

func surveyor(t *testing.T, script string) (s *Surveyor, sh func(string)) {
	dir := t.TempDir()
	sh = func(script string) {
		if out, err := exec.Command("sh", "-ec", "cd $0; "+script, dir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	sh("mkdir lower upper notes; " + script)
	lower, err := os.Open(dir + "/lower")
	assert.NoError(t, err)
	t.Cleanup(func() { _ = lower.Close() })
	return &Surveyor{Store: dir, Lower: lower}, sh
}

func TestSurveyCountsRoomAndNames(t *testing.T) {
	s, _ := surveyor(t, "cd upper; touch empty; truncate -s 1G sparse; head -c 65536 /dev/zero >full; ln full twin; ln -s /usr link")
	used, err := s.Survey(1 << 20)
	assert.NoError(t, err)
	assert.Equal(t, "the room", used, 3*EntryCost+2*65536)
}

func TestFirstNoteStands(t *testing.T) {
	s, sh := surveyor(t, "mkdir -p lower/both lower/unwritten upper/both upper/new; touch lower/both/b lower/both/a")
	for range 2 {
		_, err := s.Survey(1 << 20)
		assert.NoError(t, err)
		sh("rm -f lower/both/a")
		s = &Surveyor{Store: s.Store, Lower: s.Lower}
	}
	for folder, want := range map[string]string{"both": "[a b] true", "new": "[] false", "unwritten": "[] false"} {
		note, found := ReadNote(s.Store, folder)
		assert.Equal(t, "the note on "+folder, fmt.Sprint(note.Names, found), want)
	}
}

func TestListingFollowsNoLink(t *testing.T) {
	s, _ := surveyor(t, "mkdir -p lower/a/b; touch lower/a/b/c; ln -s a lower/link; touch -d 2001-01-01 .")
	assert.NoError(t, s.List(0))
	assert.NoError(t, s.List(time.Minute))
	assert.NoError(t, s.List(time.Minute))
	listing := ReadListing(s.Store)
	assert.Equal(t, "its length", len(listing), 4)
	assert.Equal(t, "what it has", fmt.Sprint(listing.Has("a/b/c"), listing.Has("link/b")), "true false")
}

func TestListingTellsWhetherItCameInTime(t *testing.T) {
	for start, want := range map[string]bool{"tomorrow": true, "yesterday": false} {
		s, _ := surveyor(t, "mkdir lower/a; touch -d "+start+" .")
		assert.NoError(t, s.List(time.Minute))
		assert.Equal(t, "whether it is whole, with a start "+start, ReadListing(s.Store).HasAllOf("a"), want)
	}
}
