package diagnose

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
)

// shortID is as long as nerdctl prints one. A name that someone chose stays whole.
func shortID(id string) string {
	if digits := strings.TrimPrefix(id, "exec-"); isGenerated(digits) {
		return digits[:shortIDLength]
	}
	return id
}

// title names a sandbox.
func title(r audit.Origin) string {
	switch id := shortID(r.Sandbox); {
	case r.Pod.Name != "":
		return fmt.Sprintf("%s (pod %s/%s)", id, r.Pod.Namespace, r.Pod.Name)
	case r.Name != "" && r.Name != r.Sandbox:
		return fmt.Sprintf("%s (%s)", id, r.Name)
	default:
		return id
	}
}

// commandLine quotes the arguments that need it, and cuts what is past most characters.
func commandLine(args []string, most int) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; arg == "" || strings.ContainsAny(arg, " \t\n'\"\\;|&$<>()") {
			words[i] = strconv.Quote(arg)
		}
	}
	line := strings.Join(words, " ")
	if characters := []rune(line); len(characters) > most {
		return string(characters[:most]) + "..."
	}
	return line
}

func times(count uint64) string {
	if count == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", count)
}

// ending tells an exit record.
func ending(r audit.Record) string {
	text := "the program could not be started"
	if r.Reason != wire.NotStarted && r.Status != nil {
		text = fmt.Sprintf("status %d", *r.Status)
		if r.Reason != wire.Exited {
			text = cmp.Or(r.Detail, string(r.Reason))
		}
		if r.Reason == wire.Killed { // which says by what signal
			text += fmt.Sprintf(" (status %d)", *r.Status)
		}
	}
	if r.Peak != nil && r.Peak.MemoryBytes > 0 && r.Exec == "" {
		text += fmt.Sprintf("; at most %d MiB of memory, %.1f s of CPU", r.Peak.MemoryBytes>>20, float64(r.Peak.CPUMillis)/1000)
	}
	return text
}

// destination has no port where only a lookup was seen.
func destination(r audit.Record) string {
	if r.Port == 0 {
		return cmp.Or(r.Host, "the gateway")
	}
	return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port)))
}

// decision tells why the gateway decided as it did.
func decision(r audit.Record) string { return strings.Trim(r.Rule+": "+r.Detail, ": ") }
