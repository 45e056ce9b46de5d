package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/interpreter"
)

var runPythonTool = &mcp.Tool{
	Name: "run_python",
	Description: "Run Python in the sandbox, as a notebook's cell: variables and imports are kept for the next call. " +
		"You get its output, the value of its last expression, any traceback, and matplotlib's figures as images. It starts in the working folder.",
}

type pythonArguments struct {
	Code    string  `json:"code" jsonschema:"the code of the cell"`
	Timeout seconds `json:"timeout,omitempty" jsonschema:"seconds after which it is interrupted, which keeps the variables; 50 by default, and at most 3600"`
}

func runPython(ctx context.Context, c *call, in pythonArguments) error {
	timeout, err := cmp.Or(in.Timeout, defaultTimeout).duration()
	if err != nil {
		return err
	}
	python := interpreter.Python{Client: c.client, Sandbox: c.box.id, Name: "default"}
	end, err := python.Run(ctx, interpreter.Cell{Code: in.Code, Timeout: timeout, MaxOutput: maxOutput}, func(event interpreter.Event) error {
		switch {
		case event.Display != nil:
			c.display(event.Display.Forms)
		case event.Error != nil:
			c.line(event.Error.Traceback)
			c.failed = true
		default:
			c.write(event.Stdout + event.Stderr)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.seenRunning = end.Count > 0
	if end.Count > 0 && c.box.hasVariables.Swap(true) && end.Count == 1 {
		c.note("Python had ended since the last cell, so this one ran without the earlier variables")
	}
	switch {
	case end.TimedOut && end.Lost != "":
		c.fail("timed out after %s", timeout)
	case end.TimedOut && end.Count == 0:
		c.fail("timed out after %s, while Python was busy", timeout)
	case end.TimedOut:
		c.fail("interrupted after %s; the variables are kept", timeout)
	}
	if end.Lost != "" {
		c.box.hasVariables.Store(false)
		c.fail("%s. Its variables are gone, and the next cell starts afresh", end.Lost)
	}
	if len(end.Denied) > 0 {
		c.note("the sandbox denied these system calls, to Python or to a background job: %s", strings.Join(end.Denied, ", "))
	}
	c.noteBlocked(end.Blocked)
	return nil
}

// bareObject matches the text of a value that has none of its own.
var bareObject = regexp.MustCompile(`^<[^\n]* (object|at 0x[0-9a-f]+)>$`)

// display gives a model the one form that it reads best: a table's text takes far fewer tokens than its HTML.
func (a *answer) display(forms map[interpreter.MIME]string) {
	text := forms[interpreter.Text]
	picture, _ := base64.StdEncoding.DecodeString(cmp.Or(forms[interpreter.PNG], forms[interpreter.JPEG])) // the header is checked next
	if !a.image(picture) && bareObject.MatchString(text) {
		text = cmp.Or(forms[interpreter.Markdown], forms[interpreter.JSON], forms[interpreter.LaTeX], forms[interpreter.HTML], forms[interpreter.SVG], text)
	}
	a.line(text)
}
