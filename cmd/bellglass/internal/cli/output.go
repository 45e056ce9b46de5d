package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/bellglass/bellglass/internal/safetext"
)

// jsonFlag returns --json.
func jsonFlag(usage string) cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: usage, DisableDefaultText: true}
}

// printJSON prints one value on one line, which is safe to show on a terminal.
func printJSON[T any](c *cli.Context, value T) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := c.App.Writer.Write(safetext.JSON(line.Bytes()))
	return err
}

// isTerminal reports whether a stream is a terminal.
func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// guardTerminal keeps a command that was given no terminal from driving ours,
// where control codes can hide text or fill the clipboard. A pipe or a file
// gets every byte as it is.
func guardTerminal(out io.Writer) io.Writer {
	if isTerminal(out) {
		return &plainText{out: out}
	}
	return out
}

// plainText shows control codes and invalid UTF-8 as Go escapes.
type plainText struct {
	out io.Writer
	// partial is the start of a character that the last write cut in two.
	partial []byte
}

func (t *plainText) Write(p []byte) (int, error) {
	var shown []byte
	rest := append(t.partial, p...)
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && !strings.ContainsRune("\n\r\t", r) {
			shown = append(shown, strings.Trim(strconv.Quote(string(rest[:size])), `"`)...)
		} else {
			shown = append(shown, rest[:size]...)
		}
		rest = rest[size:]
	}
	t.partial = rest
	_, err := t.out.Write(shown)
	return len(p), err
}

// progressBar draws a pull's progress, but only for a person: an agent would
// take it for its tool's output.
func progressBar(c *cli.Context) func(done, total int64) {
	if !isTerminal(c.App.ErrWriter) {
		return nil
	}
	return func(done, total int64) {
		const width, mib = 30, 1 << 20
		bar := ""
		if total > 0 {
			filled := strings.Repeat("=", int(min(done, total)*width/total))
			bar = fmt.Sprintf("pulling [%-*s] %.1f of %.1f MiB", width, filled, float64(done)/mib, float64(total)/mib)
		}
		_, _ = fmt.Fprintf(c.App.ErrWriter, "\r%-70s\r", bar)
	}
}
