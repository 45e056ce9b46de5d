package mcp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

const (
	// maxOutput is how many bytes of a command's output, a file or a list a model gets.
	maxOutput = 32 << 10
	// maxText bounds all of an answer's text. It has room for a cell's output, its value and a traceback.
	maxText   = 2 * maxOutput
	maxImages = 8
	// maxImageBytes is for all of an answer's images. In base64 it is 4 MiB.
	maxImageBytes = 3 << 20
	// traceKey names the call's trace ID in a result's _meta.
	traceKey = "io.bellglass/trace"
)

// An answer gathers a tool's result: text, then our own notes, then images.
type answer struct {
	// head and tail hold the ends of the text, between which leftOut bytes are dropped.
	head, tail    []byte
	leftOut       int
	notes         []string
	images        []mcp.Content
	imageBytes    int
	imagesLeftOut int
	failed        bool
}

func (a *answer) write(text string) {
	n := min(len(text), maxText/2-len(a.head))
	a.head, a.tail = append(a.head, text[:n]...), append(a.tail, text[n:]...)
	over := max(0, len(a.tail)-maxText/2)
	a.tail, a.leftOut = a.tail[over:], a.leftOut+over
}

// line writes text on lines of its own.
func (a *answer) line(text string) {
	last := a.tail
	if len(last) == 0 {
		last = a.head
	}
	if len(last) > 0 && last[len(last)-1] != '\n' {
		a.write("\n")
	}
	a.write(strings.TrimSuffix(text, "\n") + "\n")
}

// note adds a line of ours, which no amount of output crowds out.
func (a *answer) note(format string, args ...any) {
	a.notes = append(a.notes, "[bellglass: "+safetext.Line(fmt.Sprintf(format, args...))+"]")
}

func (a *answer) fail(format string, args ...any) {
	a.failed = true
	a.note(format, args...)
}

func (a *answer) noteBlocked(hosts []string) {
	if len(hosts) > 0 {
		a.note("only the user can allow a host, and these were blocked: %s", strings.Join(hosts, ", "))
	}
}

// noteResult tells all of a command's result but its output.
func (a *answer) noteResult(r sandbox.Result) {
	if r.Error != "" {
		a.fail("%s; exit status %d", r.Error, r.ExitCode)
	} else if r.ExitCode != 0 {
		a.fail("exit status %d", r.ExitCode)
	}
	if r.MemoryKills > 0 && r.Reason != sandbox.OutOfMemory {
		a.note("processes killed for want of memory: %d", r.MemoryKills)
	}
	if len(r.Denied) > 0 {
		a.note("the sandbox denied these system calls: %s", strings.Join(slices.Sorted(maps.Keys(r.Denied)), ", "))
	}
	a.noteBlocked(r.Blocked)
}

func (a *answer) result(trace string) *mcp.CallToolResult {
	if a.imagesLeftOut > 0 {
		a.note("%d images left out; an answer holds %d, of %d MiB in all and up to %d pixels a side", a.imagesLeftOut, maxImages, maxImageBytes>>20, maxImageSide)
	}
	text := string(a.head)
	if a.leftOut > 0 {
		text += fmt.Sprintf("\n[bellglass: %d bytes left out]\n", a.leftOut)
	}
	text += string(a.tail)
	if len(a.notes) > 0 && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	// Some clients reject a result, or a part of one, that is empty.
	if text += strings.Join(a.notes, "\n"); text == "" {
		text = "[bellglass: no output]"
	}
	return &mcp.CallToolResult{
		Content: append([]mcp.Content{&mcp.TextContent{Text: strings.ToValidUTF8(text, "\ufffd")}}, a.images...),
		IsError: a.failed, Meta: mcp.Meta{traceKey: trace},
	}
}
