package interpreter

import (
	"bytes"
	"encoding/json"
	"sync"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
)

// MIME is the type of one form of a value.
type MIME string

// The forms. PNG, JPEG and PDF are in base64, and JSON is its text.
const (
	Text       MIME = "text/plain"
	HTML       MIME = "text/html"
	Markdown   MIME = "text/markdown"
	LaTeX      MIME = "text/latex"
	SVG        MIME = "image/svg+xml"
	PNG        MIME = "image/png"
	JPEG       MIME = "image/jpeg"
	PDF        MIME = "application/pdf"
	JSON       MIME = "application/json"
	JavaScript MIME = "application/javascript"
)

// Event is one thing that a cell has put out, so one field is set. Its content is
// the workload's: a form need not be what its type says.
type Event struct {
	Stdout  string     `json:"stdout"`
	Stderr  string     `json:"stderr"`
	Display *Display   `json:"display"`
	Error   *Exception `json:"error"`
}

// Display is a figure, an argument of display(), or the value of the last expression.
type Display struct {
	IsValue bool            `json:"is_value"`
	Forms   map[MIME]string `json:"forms"`
}

// Exception is what ended a cell.
type Exception struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	Traceback string `json:"traceback"`
}

// maxRich bounds the lines of a cell that are not output: the 16 MiB of displays
// that the keeper allows, and an exception.
const maxRich = 20 << 20

var errForged = fault.Failf("restart the interpreter", "the interpreter gave an answer that ours never would")

// eventReader takes the relay's output, a line for each event, within bounds that
// our own keeper stays below.
type eventReader struct {
	take func(Event) error

	mu                 sync.Mutex // guards the rest, since a write may outlast a cancelled call
	line               []byte
	textRoom, richRoom int
	end                *End
	err                error
}

func newEventReader(maxOutput int, take func(Event) error) *eventReader {
	// A byte that is not UTF-8 becomes three, and marks say what is left out.
	return &eventReader{take: take, textRoom: 3*maxOutput + 1024, richRoom: maxRich}
}

func (r *eventReader) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for piece := range bytes.Lines(p) {
		if r.err != nil {
			break
		}
		if r.line = append(r.line, piece...); len(r.line) > maxRich {
			r.err = errForged
		} else if piece[len(piece)-1] == '\n' {
			r.err, r.line = r.read(r.line), r.line[:0]
		}
	}
	return len(p), r.err
}

func (r *eventReader) read(line []byte) error {
	var message struct {
		Event
		End *End `json:"end"`
	}
	if r.end != nil || json.Unmarshal(line, &message) != nil {
		return errForged
	}
	var event Event
	switch {
	case message.End != nil:
		r.end = message.End
		r.end.Lost = safetext.Line(r.end.Lost)
		return nil
	case message.Stdout != "":
		event.Stdout, r.textRoom = message.Stdout, r.textRoom-len(message.Stdout)
	case message.Stderr != "":
		event.Stderr, r.textRoom = message.Stderr, r.textRoom-len(message.Stderr)
	case message.Display != nil:
		event.Display, r.richRoom = message.Display, r.richRoom-len(line)
	case message.Error != nil:
		event.Error, r.richRoom = message.Error, r.richRoom-len(line)
	}
	if event == (Event{}) || r.textRoom < 0 || r.richRoom < 0 {
		return errForged
	}
	return r.take(event)
}

// failure is take's error, or that of a forged answer. No event is passed on after it is asked for.
func (r *eventReader) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.take = func(Event) error { return nil }
	return r.err
}

func (r *eventReader) ending() *End {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.end
}
