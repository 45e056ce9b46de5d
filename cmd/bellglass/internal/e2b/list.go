package e2b

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/internal/fault"
)

const (
	maxPage = 100
	// maxLists bounds those answered at once, since each asks every shim, and a page can hold many MiB.
	maxLists     = 2
	stateRunning = "running"
	statePaused  = "paused"
)

// summary is a sandbox's line in a list.
type summary struct {
	identity
	Started  time.Time         `json:"startedAt"`
	End      time.Time         `json:"endAt"`
	State    string            `json:"state"`
	Metadata map[string]string `json:"metadata,omitempty"`
	CPUs     int               `json:"cpuCount"`
	Memory   int64             `json:"memoryMB"`
	Disk     int64             `json:"diskSizeMB"`
}

func (r record) state() string {
	if r.Paused {
		return statePaused
	}
	return stateRunning
}

func (s *server) summary(r record) summary {
	cpus := cmp.Or(int(math.Ceil(s.Limits.CPUs)), runtime.NumCPU())
	return summary{r.identity(), r.Started.UTC(), r.End.UTC(), r.state(), r.Metadata, cpus, s.Limits.Memory >> 20, s.Options.Disk >> 20}
}

type lifecycle struct {
	OnTimeout  string `json:"onTimeout"`
	AutoResume bool   `json:"autoResume"`
}

func (b *box) answerInfo(w http.ResponseWriter, r *http.Request) error {
	if err := b.forgetEnded(r.Context(), b); err != nil {
		return err
	}
	if _, err := b.find(b.id); err != nil {
		return err
	}
	now := b.snapshot()
	life := lifecycle{"kill", now.AutoResume}
	if now.AutoPause {
		life.OnTimeout = "pause"
	}
	envd.Reply(w, http.StatusOK, struct {
		summary
		AccessToken string    `json:"envdAccessToken"`
		Domain      string    `json:"domain"`
		Internet    *bool     `json:"allowInternetAccess,omitempty"`
		Network     network   `json:"network,omitzero"`
		Lifecycle   lifecycle `json:"lifecycle"`
	}{b.summary(now), b.tokens.access, b.domain(r), now.Internet, now.Network, life})
	return nil
}

func (s *server) list(w http.ResponseWriter, r *http.Request) error {
	asked, err := parseListing(r.URL.Query())
	if err != nil {
		return err
	}
	select {
	case s.lists <- struct{}{}:
		defer func() { <-s.lists }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	if err := s.forgetEnded(r.Context(), s.all()...); err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(readPatience)) // only a test's writer has no deadline
	var records []record
	for _, b := range s.all() {
		records = append(records, b.snapshot())
	}
	records, next := asked.page(records)
	if next != "" {
		w.Header().Set("X-Next-Token", next)
	}
	page := make([]summary, len(records))
	for i, record := range records {
		page[i] = s.summary(record)
	}
	envd.Reply(w, http.StatusOK, page)
	return nil
}

// listing is the query of a list.
type listing struct {
	metadata     map[string]string
	states       []string
	template     string
	startedAfter time.Time
	oldestFirst  bool
	limit        int
	// after is the place of the last sandbox on the page before.
	after string
}

func parseListing(query url.Values) (l listing, err error) {
	invalid := func(name, form string) error {
		return problemf(http.StatusBadRequest, "%s takes %s, not %s", name, form, fault.Quote(query.Get(name)))
	}
	l = listing{template: query.Get("template"), oldestFirst: query.Get("order") == "asc", after: query.Get("nextToken"), metadata: map[string]string{}}
	l.states = strings.FieldsFunc(strings.Join(query["state"], ","), func(r rune) bool { return r == ',' })
	if slices.ContainsFunc(l.states, func(state string) bool { return state != stateRunning && state != statePaused }) {
		return l, invalid("state", "running or paused")
	}
	if !slices.Contains([]string{"", "asc", "desc"}, query.Get("order")) {
		return l, invalid("order", "asc or desc")
	}
	if l.limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(maxPage))); err != nil || l.limit < 1 {
		return l, invalid("limit", "a number above zero")
	}
	if _, id, _ := strings.Cut(l.after, "-"); l.after != "" && !sandboxID.MatchString(id) {
		return l, invalid("nextToken", "what the page before returned")
	}
	if text := query.Get("startedAfter"); text != "" {
		if l.startedAfter, err = time.Parse(time.RFC3339, text); err != nil {
			return l, invalid("startedAfter", "a time with its zone, such as 2026-01-31T12:00:00Z")
		}
	}
	pairs, err := url.ParseQuery(query.Get("metadata"))
	if err != nil {
		return l, invalid("metadata", "NAME=VALUE&NAME=VALUE")
	}
	for name := range pairs {
		l.metadata[unescaped(name)] = unescaped(pairs.Get(name))
	}
	return l, nil
}

// unescaped undoes the SDKs' second escaping of each name and value.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// place orders sandboxes by their create. It never changes, so a page is right
// whatever has been killed or resumed since the one before.
func (r record) place() string { return fmt.Sprintf("%020d-%s", r.Created.UnixNano(), r.ID) }

func (l listing) compare(a, b string) int {
	if l.oldestFirst {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}

func (l listing) matches(r record) bool {
	for name, wanted := range l.metadata {
		if value, has := r.Metadata[name]; !has || value != wanted {
			return false
		}
	}
	return (len(l.states) == 0 || slices.Contains(l.states, r.state())) && (l.template == "" || l.template == r.Template) &&
		!r.Started.Before(l.startedAfter) && (l.after == "" || l.compare(r.place(), l.after) > 0)
}

// page also returns the token of the next, if there is one.
func (l listing) page(records []record) (_ []record, next string) {
	records = slices.DeleteFunc(records, func(r record) bool { return !l.matches(r) })
	slices.SortFunc(records, func(a, b record) int { return l.compare(a.place(), b.place()) })
	if size := min(l.limit, maxPage); len(records) > size {
		return records[:size], records[size-1].place()
	}
	return records, ""
}
