package mcp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
)

// maxEdited bounds a file that is edited, before and after, since it is held in memory.
const maxEdited = 16 << 20

var errTooLargeToEdit = fault.Refusef("change it with a command", "a file to edit may have %d MiB", maxEdited>>20)

var editFileTool = &mcp.Tool{
	Name:        "edit_file",
	Description: "Replace some text in a file of the sandbox. The text must occur exactly once, unless replace_all is set. The file keeps its line ends and its permissions.",
	Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false)},
}

type editArguments struct {
	place
	Old string `json:"old_string" jsonschema:"the text to replace, with its exact spacing"`
	New string `json:"new_string" jsonschema:"the text to put in its place"`
	All bool   `json:"replace_all,omitempty" jsonschema:"replace every occurrence"`
}

func editFile(ctx context.Context, c *call, in editArguments) error {
	return c.whileWriting(ctx, func() error {
		file, err := c.client.OpenFile(ctx, c.box.id, in.Path)
		if err != nil {
			return err
		}
		content, err := io.ReadAll(io.LimitReader(file, maxEdited+1))
		_ = file.Close() // the read has told of any fault
		if err != nil {
			return err
		}
		content, count, err := in.apply(content)
		if err != nil {
			return err
		}
		info, err := c.client.PutFile(ctx, c.box.id, in.Path, bytes.NewReader(content))
		if err == nil {
			c.write(fmt.Sprintf("Replaced %d in %s.", count, safetext.Line(info.Path)))
		}
		return err
	})
}

// utf16Of returns the encoding of a text that starts with a mark of UTF-16, or nil. It takes the mark for text.
func utf16Of(start []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(start, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(start, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// apply changes no byte but those that it replaces.
func (e editArguments) apply(content []byte) (_ []byte, count int, err error) {
	if len(content) > maxEdited {
		return nil, 0, errTooLargeToEdit
	}
	utf16 := utf16Of(content)
	if utf16 == nil {
		if !utf8.Valid(content) && utf8.RuneCountInString(e.New) != len(e.New) {
			return nil, 0, fault.Refusef("change it with a program that is told its encoding", "the file is not UTF-8, so new_string may hold only ASCII")
		}
		text, count, err := e.replace(string(content))
		return []byte(text), count, err
	}
	// Neither way fails: what is not valid becomes U+FFFD, and then differs.
	text, _ := utf16.NewDecoder().String(string(content))
	if again, _ := utf16.NewEncoder().String(text); again != string(content) {
		return nil, 0, fault.Refusef("change it with a program", "the file starts as UTF-16, but is not")
	}
	text, count, err = e.replace(text)
	content, _ = utf16.NewEncoder().Bytes([]byte(text))
	return content, count, err
}

var toCRLF = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")

func (e editArguments) replace(text string) (_ string, count int, err error) {
	// A model writes LF, whatever the file has.
	if crlf := strings.Count(text, "\r\n"); crlf > 0 && (crlf == strings.Count(text, "\n") || !strings.Contains(text, e.Old)) {
		e.Old, e.New = toCRLF.Replace(e.Old), toCRLF.Replace(e.New)
	}
	switch count = strings.Count(text, e.Old); {
	case e.Old == "":
		return "", 0, fault.Refusef("use write_file for a whole file", "old_string is empty")
	case count == 0:
		return "", 0, fault.Refusef("read the file, and copy the text with its spacing", "old_string is not in the file")
	case !e.All && strings.Index(text, e.Old) != strings.LastIndex(text, e.Old):
		return "", 0, fault.Refusef("add the lines around it, or set replace_all", "old_string occurs %d times", max(count, 2))
	case len(text)+count*(len(e.New)-len(e.Old)) > maxEdited:
		return "", 0, errTooLargeToEdit
	}
	return strings.ReplaceAll(text, e.Old, e.New), count, nil
}
