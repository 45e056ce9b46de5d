package audit

import (
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// Masked stands in a record where a secret was.
const Masked = "***"

const (
	// A shorter value is masked only beside its name: elsewhere it is as likely chance.
	leastSecret = 4
	// A value is known by this much of its start.
	secretHead = 128
	// maxSecrets bounds each list. The value that was seen longest ago gives way.
	maxSecrets = 1024
	// leastPart is the shortest word of a value that counts as a secret by itself.
	leastPart = 16
)

// Secrets are the values that one sandbox's records must not hold. They stay in
// memory, or go where the sandbox's own is saved. A nil one knows none, and so masks only by form.
type Secrets struct {
	mu sync.Mutex // guards the rest
	// given come from callers, and own from the workload, which might choose
	// them to hide what it does.
	given, own secretList
}

type secret struct {
	head   string
	length int
}

// secretList holds when each value was last seen.
type secretList struct {
	seen  map[secret]uint64
	clock uint64
}

// LearnCall takes in what a container or an exec is asked to run with.
func (s *Secrets) LearnCall(args, env []string) {
	if s != nil {
		s.learn(&s.given, args, env)
	}
}

// LearnProgram takes in what a program inside is started with.
func (s *Secrets) LearnProgram(args, env []string) {
	if s != nil {
		s.learn(&s.own, args, env)
	}
}

func (s *Secrets) learn(list *secretList, args, env []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Kubernetes has no other way to give an exec a variable.
	if started := args[programAt(args):]; len(started) > 0 && path.Base(started[0]) == "env" {
		settings := started[1:]
		if command := slices.IndexFunc(settings, func(arg string) bool { return !strings.Contains(arg, "=") && !strings.HasPrefix(arg, "-") }); command >= 0 {
			settings = settings[:command]
		}
		env = slices.Concat(env, settings)
	}
	left := maxCommandArgs
	for i, arg := range args {
		for _, at := range secretsOfArgument(args, i, left) {
			// A guess, and so no ground to mask a short word everywhere.
			if at.end-at.start >= 2*leastSecret {
				s.own.add(arg[at.start:at.end])
			}
		}
		if left -= len(arg) + itemCost; left <= 0 {
			break
		}
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if looksSecret(name) {
			list.addSpellings(value)
		}
		kind := prose
		if name == inside.EnvLine {
			kind = script
		}
		for _, at := range secretsByForm(value, kind, maxField) {
			list.addSpellings(value[at.start:at.end])
		}
	}
}

// programAt is the place of the program that args start, past bellglass-init and its verb.
func programAt(args []string) int {
	program := args
	for inside.Started(program) != nil {
		program = inside.Started(program)
	}
	return len(args) - len(program)
}

// kindOfArgument takes for a script what follows -c, also as in "bash -lc -- LINE".
func kindOfArgument(args []string, i int) textKind {
	const mostOptions = 4
	// A shell would take it for one more option.
	if i > 0 && strings.HasPrefix(args[i], "-") && args[i-1] != "--" && args[i-1] != "-" {
		return argument
	}
	for _, before := range slices.Backward(args[max(i-mostOptions, 0):i]) {
		letters, isOption := strings.CutPrefix(before, "-")
		if !isOption {
			break
		}
		if strings.Contains(letters, "c") && strings.TrimLeft(letters, "abcefhilmnprsuvxBCEIS") == "" {
			return script
		}
	}
	return argument
}

// secretsOfArgument is secretsByForm for a text that may follow its flag.
func secretsOfArgument(args []string, i, limit int) []span {
	found := secretsByForm(args[i], kindOfArgument(args, i), limit)
	if i == 0 {
		return found
	}
	if flag := args[i-1]; strings.HasPrefix(flag, "-") && !strings.ContainsAny(flag, "= ") {
		s := scanner{text: args[i]}
		if value := s.flagValue(flag, span{0, len(args[i])}); value.end > value.start {
			found = append(found, value)
		}
	}
	return found
}

// addSpellings adds a value as a shell, a URL, an error or a lookup would pass it on.
func (l *secretList) addSpellings(value string) {
	value = strings.TrimSpace(value)
	if len(value) < leastSecret || slices.Contains([]string{"true", "false", "none", "null"}, strings.ToLower(value)) {
		return
	}
	for _, word := range strings.Fields(value[:min(len(value), maxCommandArgs)]) {
		if len(word) >= leastPart {
			l.add(word)
		}
	}
	quoted := strconv.Quote(value)
	decoded, _ := url.PathUnescape(value) // empty if it is not a URL's text
	for _, spelling := range []string{quoted[1 : len(quoted)-1], url.QueryEscape(value), url.PathEscape(value), decoded, strings.ToLower(value), value} {
		l.add(spelling)
	}
}

func (l *secretList) add(value string) {
	if len(value) >= leastSecret {
		l.note(secret{strings.Clone(value[:min(len(value), secretHead)]), len(value)})
	}
}

func (l *secretList) note(value secret) {
	if l.seen == nil {
		l.seen = map[secret]uint64{}
	}
	l.clock++
	l.seen[value] = l.clock
	if len(l.seen) <= maxSecrets {
		return
	}
	// A quarter at once, so that a flood does not pay for a search each time.
	var times []uint64
	for _, at := range l.seen {
		times = append(times, at)
	}
	slices.Sort(times)
	for known, at := range l.seen {
		if at < times[maxSecrets/4] {
			delete(l.seen, known)
		}
	}
}

// find adds the places before limit at which a value starts.
func (l *secretList) find(found []span, text string, limit int) []span {
	// Whoever made a long text may have cut it, and a secret with it.
	uncut := strings.TrimSuffix(text, "...")
	mayBeCut := len(text) >= 2*secretHead-len("...") && len(uncut)-secretHead < limit
	for known := range l.seen {
		window := text[:min(len(text), limit+len(known.head))]
		for from := 0; from < len(window); {
			i := strings.Index(window[from:], known.head)
			if i < 0 {
				break
			}
			found = append(found, span{from + i, min(from+i+known.length, len(text))})
			from += i + known.length
		}
		for n := len(known.head) - 1; mayBeCut && n >= leastSecret; n-- {
			if strings.HasSuffix(uncut, known.head[:n]) {
				found = append(found, span{len(uncut) - n, len(uncut)})
				break
			}
		}
	}
	return found
}

// find adds the known values in text. Those that the workload chose count only
// before ownEnd.
func (s *Secrets) find(found []span, text string, limit, ownEnd int) []span {
	if s == nil || text == "" {
		return found
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own.find(s.given.find(found, text, limit), text[:ownEnd], limit)
}

// mask returns the first limit bytes of text, with Masked for each run of spans.
func mask(text string, limit int, spans []span) string {
	limit = min(limit, len(text))
	if len(spans) == 0 {
		return text[:limit]
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for i, at := range spans {
		if at.start >= limit {
			break
		}
		if i == 0 || at.start > done {
			out.WriteString(text[done:at.start] + Masked)
		}
		done = max(done, at.end)
	}
	return out.String() + text[min(done, limit):limit]
}
