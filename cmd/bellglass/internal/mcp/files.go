package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

var readOnly = &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}

// place is the argument that the tools for one file share.
type place struct {
	Path string `json:"path" jsonschema:"a path in the sandbox; a relative one starts at the working folder, whatever folder a command has entered"`
}

var readFileTool = &mcp.Tool{
	Name:        "read_file",
	Description: "Read up to 32 KiB of a text file in the sandbox, or look at a PNG, JPEG or GIF image.",
	Annotations: readOnly,
}

type readArguments struct {
	place
	Offset int `json:"offset,omitempty" jsonschema:"the number of the first line to read, from 1"`
	Limit  int `json:"limit,omitempty" jsonschema:"the most lines to read"`
}

// sniffed is how much of a file's start tells its kind.
const sniffed = 8 << 10

func readFile(ctx context.Context, c *call, in readArguments) error {
	if in.Offset < 0 || in.Limit < 0 {
		return fault.Refusef("count lines from 1", "the offset or the limit is below zero")
	}
	file, err := c.client.OpenFile(ctx, c.box.id, in.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	content := bufio.NewReaderSize(file, sniffed)
	start, _ := content.Peek(sniffed) // a failure comes again with the next read
	if bytes.IndexByte(start, 0) < 0 || utf16Of(start) != nil {
		return c.lines(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), max(in.Offset, 1), in.Limit)
	}
	data, err := io.ReadAll(io.LimitReader(content, maxImageBytes+1))
	if err == nil && !c.image(data) {
		return fault.Refusef("read it with a program", "%s is a binary file of %d bytes", in.Path, file.Info.Size)
	}
	c.note("an image of %d bytes", file.Info.Size)
	return err
}

// lines writes as many whole lines as fit, and says where to go on. A limit of zero is none.
func (a *answer) lines(text io.Reader, first, limit int) error {
	reader, room := bufio.NewReaderSize(text, maxOutput), maxOutput
	for number, isUTF8 := 1, true; ; {
		line, err := reader.ReadSlice('\n')
		isPart := err == bufio.ErrBufferFull
		switch {
		case err != nil && err != io.EOF && !isPart:
			return err
		case len(line) == 0 && number == 1:
			a.note("the file is empty")
			return nil
		case err == io.EOF && (number < first || number == first && len(line) == 0):
			return fault.Refusef("start earlier", "the file ends before line %d", first)
		case number < first:
		case len(line) > room || len(line) > 0 && limit > 0 && number-first == limit:
			a.note("there is more, from the offset %d", number)
			return nil
		case isPart:
			a.write(string(line))
			a.note("line %d is cut short; a command can show its rest, and any more lines start at the offset %d", number, number+1)
			return nil
		default:
			a.write(string(line))
			room -= len(line)
			if isUTF8 && !utf8.Valid(line) {
				isUTF8 = false
				a.note("line %d is not UTF-8, so write_file could not put this text back as it was", number)
			}
		}
		if err == io.EOF {
			return nil
		} else if !isPart {
			number++
		}
	}
}

var writeFileTool = &mcp.Tool{
	Name:        "write_file",
	Description: "Make or replace a text file in the sandbox, with any folders that it needs.",
	Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
}

type writeArguments struct {
	place
	Content string `json:"content" jsonschema:"all of the file's text"`
}

func writeFile(ctx context.Context, c *call, in writeArguments) error {
	return c.whileWriting(ctx, func() error {
		info, err := c.client.PutFile(ctx, c.box.id, in.Path, strings.NewReader(in.Content))
		if err == nil {
			c.write(fmt.Sprintf("Wrote %d bytes to %s.", len(in.Content), safetext.Line(info.Path)))
		}
		return err
	})
}

func (s *session) whileWriting(ctx context.Context, write func() error) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
		return write()
	}
}

var listFilesTool = &mcp.Tool{
	Name:        "list_files",
	Description: "List a folder of the sandbox, hidden files too. A folder's name ends in a slash, and a file's is followed by its size in bytes.",
	Annotations: readOnly,
}

type listArguments struct {
	Path  string `json:"path,omitempty" jsonschema:"a folder in the sandbox; by default the working folder, where a relative path starts"`
	Depth int    `json:"depth,omitempty" jsonschema:"how many levels to list; 1 by default"`
}

func listFiles(ctx context.Context, c *call, in listArguments) error {
	if in.Depth < 0 {
		return fault.Refusef("give 1 or more", "the depth is below zero")
	}
	entries, isCut, err := c.client.ListFiles(ctx, c.box.id, cmp.Or(in.Path, "."), max(in.Depth, 1))
	if err != nil {
		return err
	}
	// They come level by level, so it is the deepest that are left out.
	var lines []string
	room := maxOutput
	for _, entry := range entries {
		line := describeEntry(entry)
		if room -= len(line); room < 0 {
			isCut = true
			break
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	if c.write(strings.Join(lines, "")); isCut {
		c.note("the list stops after %d entries; name a folder further down, or use a command", len(lines))
	} else if len(lines) == 0 {
		c.note("the folder is empty")
	}
	return nil
}

func describeEntry(entry sandbox.FileInfo) string {
	switch name := safetext.Line(entry.Path); {
	case entry.Target != "" || entry.Mode&fs.ModeSymlink != 0:
		return name + " -> " + safetext.Line(entry.Target) + "\n"
	case entry.Mode.IsDir():
		return name + "/\n"
	default:
		return fmt.Sprintf("%s\t%d\n", name, entry.Size)
	}
}
