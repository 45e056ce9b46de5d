package e2b

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/interpreter"
	"github.com/bellglass/bellglass/internal/units"
)

const (
	maxCell  = 4 * units.MiB
	maxCells = 32
)

// cell is the body of a runCode.
type cell struct {
	Code     string            `json:"code"`
	Context  string            `json:"context_id"`
	Language string            `json:"language"`
	Env      map[string]string `json:"env_vars"`
}

// line is one piece of its answer.
type line struct {
	Type      string `json:"type"`
	Timestamp int64  `json:"timestamp,omitempty"`
	Count     int    `json:"execution_count,omitempty"`
	*failure

	IsMain     *bool           `json:"is_main_result,omitempty"`
	Text       *string         `json:"text,omitempty"`
	HTML       string          `json:"html,omitempty"`
	Markdown   string          `json:"markdown,omitempty"`
	SVG        string          `json:"svg,omitempty"`
	PNG        string          `json:"png,omitempty"`
	JPEG       string          `json:"jpeg,omitempty"`
	PDF        string          `json:"pdf,omitempty"`
	LaTeX      string          `json:"latex,omitempty"`
	JavaScript string          `json:"javascript,omitempty"`
	JSON       json.RawMessage `json:"json,omitempty"`
}

type failure struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	Traceback string `json:"traceback"`
}

// execute answers at once, since the SDKs count the cell's timeout from then. At
// that timeout they hang up, which interrupts the cell.
func (b *box) execute(w http.ResponseWriter, r *http.Request) error {
	select {
	case b.cells <- struct{}{}:
		defer func() { <-b.cells }()
	default:
		return problemf(http.StatusTooManyRequests, "the sandbox has %d cells that run or wait, which is the limit", maxCells)
	}
	asked, err := decode[cell](w, r, maxCell)
	py, unknown := b.interpreter(cmp.Or(asked.Context, defaultContext))
	env, invalid := envd.Environment(b.snapshot().environment(), asked.Env)
	if err = cmp.Or(err, checkLanguage(asked.Language), invalid, unknown); err != nil {
		return err
	}
	control := http.NewResponseController(w)
	w.Header().Set("Content-Type", "application/x-ndjson")
	_ = control.Flush() // the next write fails too
	send := func(l line) error {
		_, err := w.Write(l.encode())
		return cmp.Or(err, control.Flush())
	}
	end, err := py.Run(r.Context(), interpreter.Cell{Code: asked.Code, Env: env}, func(e interpreter.Event) error { return send(lineOf(e)) })
	last := line{Type: "number_of_executions", Count: end.Count}
	switch {
	case r.Context().Err() != nil || (err != nil || end.Lost != "") && !b.client.IsRunning(r.Context(), b.id):
		// A clean end would pass for the cell's.
		panic(http.ErrAbortHandler)
	case err != nil:
		last = line{Type: "error", failure: &failure{Name: "SandboxError", Value: err.Error()}}
	case end.Lost != "":
		last = line{Type: "error", failure: &failure{Name: "ContextRestarting", Value: end.Lost}}
	}
	_ = send(last) // the caller may be gone
	return nil
}

func lineOf(e interpreter.Event) line {
	switch {
	case e.Error != nil:
		return line{Type: "error", failure: &failure{e.Error.Name, e.Error.Value, e.Error.Traceback}}
	case e.Display != nil:
		return resultOf(*e.Display)
	case e.Stderr != "":
		return line{Type: "stderr", Text: &e.Stderr, Timestamp: time.Now().UnixNano()}
	}
	return line{Type: "stdout", Text: &e.Stdout, Timestamp: time.Now().UnixNano()}
}

func resultOf(d interpreter.Display) line {
	forms := d.Forms
	l := line{
		Type: "result", IsMain: &d.IsValue, HTML: forms[interpreter.HTML], Markdown: forms[interpreter.Markdown], SVG: forms[interpreter.SVG],
		PNG: forms[interpreter.PNG], JPEG: forms[interpreter.JPEG], PDF: forms[interpreter.PDF], LaTeX: forms[interpreter.LaTeX], JavaScript: forms[interpreter.JavaScript],
	}
	if text, has := forms[interpreter.Text]; has {
		// E2B gives a string without the quotes of its repr.
		if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '\'' || text[0] == '"') {
			text = text[1:last]
		}
		l.Text = &text
	}
	if data := []byte(forms[interpreter.JSON]); json.Valid(data) {
		l.JSON = data
	}
	return l
}

// encode writes only ASCII: one SDK decodes each packet by itself, and the other
// breaks lines at Unicode's separators too.
func (l line) encode() []byte {
	data, _ := json.Marshal(l) // its JSON has been checked
	plain := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if r < utf8.RuneSelf {
			plain = append(plain, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			plain = fmt.Appendf(plain, `\u%04x`, unit)
		}
	}
	return append(plain, '\n')
}
