package audit

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

// The limit on a file's size cuts a write short, as a full disk with no reserve does.
func TestAWriteThatIsCutShortLeavesNoTornLine(t *testing.T) {
	log := open(t, t.TempDir(), small)
	assert.NoError(t, log.Write(Record{Event: Create}))
	var before unix.Rlimit
	assert.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &before))
	signal.Ignore(unix.SIGXFSZ)
	assert.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(log.size()) + 20, Max: before.Max}))
	first, second := log.Write(Record{Event: Program}), log.Write(Record{Event: Program})
	assert.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &before))
	assert.Equal(t, "the writes fail", first != nil && second != nil, true)

	assert.NoError(t, log.Close())
	if records, damaged := readAll(t, log.Path()); damaged > 0 || len(records) != 2 || records[1].Count != 2 || records[1].Seq != 2 {
		t.Errorf("got %+v and %d damaged lines", records, damaged)
	}
}

func TestAnEndedLogHoldsNoReserve(t *testing.T) {
	log := open(t, t.TempDir(), small)
	assert.NoError(t, log.Write(Record{Event: Create}))
	assert.NoError(t, log.Close())
	info, err := os.Stat(log.Path())
	assert.NoError(t, err)
	assert.Equal(t, "it takes less than the reserve", info.Sys().(*syscall.Stat_t).Blocks*512 < reserve, true)
}
