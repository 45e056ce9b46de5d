package sandbox

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"time"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/safetext"
)

// A Result's JSON has the keys of resultHead, then the three streams, then those of resultTail.
type resultHead struct {
	Version  int    `json:"version"`
	ID       string `json:"id"`
	ExitCode int    `json:"exit_code"`
}

type resultTail struct {
	Truncated      bool              `json:"truncated"`
	Time           int64             `json:"execution_time_ms"`
	Reason         Reason            `json:"reason"`
	Error          *string           `json:"error"`
	Denied         map[string]uint64 `json:"denied"`
	Blocked        []string          `json:"blocked"`
	MemoryKills    uint64            `json:"memory_kills"`
	SandboxRunning bool              `json:"sandbox_running"`
}

// WriteJSON writes the result as one line that is safe to show on a terminal.
// Unlike package json it never holds all of that line, which can be six times
// as long as the output.
func (r Result) WriteJSON(w io.Writer) error {
	tail := resultTail{r.Truncated, r.Duration.Milliseconds(), r.Reason, nil, r.Denied, append([]string{}, r.Blocked...), r.MemoryKills, r.SandboxRunning}
	if r.Error != "" {
		tail.Error = &r.Error
	}
	if r.Denied == nil {
		tail.Denied = map[string]uint64{}
	}
	out := bufio.NewWriter(w) // Flush reports a failed write
	_, _ = out.WriteString("{" + innerJSON(resultHead{1, r.ID, r.ExitCode}))
	for _, stream := range [][2]string{{"output", r.Output}, {"stdout", r.Stdout}, {"stderr", r.Stderr}} {
		_, _ = out.WriteString(`,"` + stream[0] + `":"`)
		for rest := stream[1]; rest != ""; {
			size := pieceSize(rest)
			_, _ = out.WriteString(innerJSON(rest[:size]))
			rest = rest[size:]
		}
		_ = out.WriteByte('"')
	}
	_, _ = out.WriteString("," + innerJSON(tail) + "}\n")
	return out.Flush()
}

// pieceSize is the length of a short start of text that ends between characters.
func pieceSize(text string) int {
	const piece = 16 << 10
	size := min(len(text), piece)
	for size < min(len(text), piece+utf8.UTFMax) && !utf8.RuneStart(text[size]) {
		size++
	}
	return size
}

// innerJSON encodes a value without the braces or quotes around it.
func innerJSON[T string | resultHead | resultTail](value T) string {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these types cannot fail
	return string(safetext.JSON(line.Bytes()[1 : line.Len()-len("}\n")]))
}

// MarshalJSON writes the result in the form that docs/agents.md describes.
func (r Result) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	err := r.WriteJSON(&out)
	return out.Bytes(), err
}

// UnmarshalJSON reads what [Result.MarshalJSON] and 'bellglass run --json' write.
func (r *Result) UnmarshalJSON(data []byte) error {
	var in *struct {
		resultHead
		Output, Stdout, Stderr string
		resultTail
	}
	if err := json.Unmarshal(data, &in); err != nil || in == nil {
		return err
	}
	*r = Result{
		ID: in.ID, ExitCode: in.ExitCode, Output: in.Output, Stdout: in.Stdout, Stderr: in.Stderr, Truncated: in.Truncated,
		Duration: time.Duration(in.Time) * time.Millisecond, Reason: in.Reason, MemoryKills: in.MemoryKills, SandboxRunning: in.SandboxRunning,
	}
	if in.Error != nil {
		r.Error = *in.Error
	}
	if len(in.Denied) > 0 {
		r.Denied = in.Denied
	}
	if len(in.Blocked) > 0 {
		r.Blocked = in.Blocked
	}
	return nil
}
