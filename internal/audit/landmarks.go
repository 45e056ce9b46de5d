package audit

import (
	"hash/maphash"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
)

// remnantBytes is the most text in one remnant.
const remnantBytes = 16 << 10

// Identity names a record's program or host, roughly and exactly: by file and
// by the name that it was called by too, or by domain and by host and port. A
// flood of exact names thus leaves the rough ones to be told apart.
func (r Record) Identity() (rough, exact string) {
	if r.Event == Egress {
		if r.Port == 0 {
			return Domain(r.Host), r.Host
		}
		return Domain(r.Host), net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port)))
	}
	switch {
	case len(r.Args) == 0 || path.Base(r.Args[0]) == path.Base(r.Path):
		return r.Path, r.Path
	case r.Path == "":
		return r.Args[0], r.Args[0]
	}
	return r.Path, r.Path + " as " + path.Base(r.Args[0])
}

// Domain is the last two labels of a host's name, or all of an address.
func Domain(host string) string {
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	last := max(strings.LastIndexByte(host, '.'), 0)
	return host[strings.LastIndexByte(host[:last], '.')+1:]
}

// landmarks picks what outlasts every trim, so that a workload cannot bury what
// it ran or where it has been: the first record of each program and host and,
// once those fill their room, the bare name. Programs, which have no verdict,
// and each verdict have their own room.
type landmarks struct {
	share int64
	seed  maphash.Seed
	seen  map[uint64]bool
	used  map[shelf]int64
	// unlisted are names for new remnants, unless an old one has them.
	unlisted map[wire.Verdict][]string
}

type shelf struct {
	verdict wire.Verdict
	tier    tier
}

type tier int

const (
	roughTier tier = iota
	exactTier
	unlistedTier
	listedTier
)

func newLandmarks(fileLimit int64) landmarks {
	return landmarks{activity.share(fileLimit), maphash.MakeSeed(), map[uint64]bool{}, map[shelf]int64{}, map[wire.Verdict][]string{}}
}

// room adds up to under two thirds of the share, so a trim always frees the rest.
func (l landmarks) room(on shelf) int64 {
	switch {
	case on.tier == roughTier || on.tier == exactTier:
		return l.share / 32
	case on.verdict == wire.Blocked: // which needs no real host, and no real file
		return l.share / 4
	case on.verdict == "":
		return l.share / 16
	}
	return l.share / 32
}

func (l landmarks) key(on shelf, name string) uint64 {
	return maphash.Comparable(l.seed, struct {
		shelf
		name string
	}{on, name})
}

// place puts a name on a shelf, and reports whether it was new and had room.
func (l landmarks) place(on shelf, name string, size int) bool {
	key := l.key(on, name)
	if l.seen[key] || l.used[on]+int64(size) > l.room(on) {
		return false
	}
	l.seen[key] = true
	l.used[on] += int64(size)
	return true
}

// takes reports whether a record stays whole.
func (l landmarks) takes(r Record, size int) bool {
	if r.Event != Egress && r.Event != Program {
		return false
	}
	rough, exact := r.Identity()
	whole := shelf{r.Verdict, exactTier}
	switch {
	case l.seen[l.key(whole, exact)]:
	case l.place(shelf{r.Verdict, roughTier}, rough, size) || l.place(whole, exact, size):
		l.seen[l.key(whole, exact)] = true
		return true
	case l.place(shelf{r.Verdict, unlistedTier}, exact, listedSize(exact)):
		l.unlisted[r.Verdict] = append(l.unlisted[r.Verdict], exact)
	}
	return false
}

// listedSize allows for JSON's escapes.
func listedSize(name string) (size int) {
	for _, c := range []byte(name) {
		if size++; c < ' ' || c > '~' || strings.IndexByte(`"\<>&`, c) >= 0 {
			size += 5
		}
	}
	return size + itemCost
}

func (l landmarks) noteRemnant(r Record) {
	on := shelf{r.Verdict, listedTier}
	l.used[on] += maxField / 2 // the record around the names
	for _, name := range r.Names {
		l.seen[l.key(on, name)] = true
		l.used[on] += int64(listedSize(name))
	}
}

// remnants lists the names that no record would otherwise hold.
func (l landmarks) remnants(sandbox Origin) (records []Record) {
	for _, verdict := range []wire.Verdict{"", wire.Allowed, wire.Failed, wire.Blocked} {
		left := 0
		for _, name := range l.unlisted[verdict] {
			if !l.place(shelf{verdict, listedTier}, name, listedSize(name)) {
				continue
			}
			if left -= listedSize(name); left < 0 {
				records, left = append(records, Record{Event: Remnant, Origin: sandbox, Verdict: verdict}), remnantBytes
			}
			last := &records[len(records)-1]
			last.Names = append(last.Names, name)
		}
	}
	return records
}
