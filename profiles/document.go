package profiles

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/pelletier/go-toml/v2"
)

// document is the text of one TOML file.
type document struct {
	name string
	text []byte
}

// parseDocument checks a file's syntax and version and returns its top table.
func parseDocument(name string, data []byte) (value, error) {
	if Size(len(data)) > maxFileSize {
		return value{}, tooLarge(name)
	}
	doc := &document{name: name, text: plainText(data)}
	var top map[string]any
	if err := toml.Unmarshal(doc.text, &top); err != nil {
		return value{}, doc.syntaxError(err)
	}
	root := value{doc: doc, raw: top}
	return root, checkVersion(root)
}

func tooLarge(name string) error {
	return &Error{File: name, Cause: "the file is larger than " + maxFileSize.String(), Hint: "check that this is the file you meant"}
}

// checkVersion runs before any other key is read: a newer file's keys are
// unknown here, and calling them typos would mislead.
func checkVersion(root value) error {
	field, found := root.lookup("version")
	if !found {
		return &Error{File: root.doc.name, Line: 1, Cause: "the version is missing", Hint: fmt.Sprintf("begin with: version = %d", FormatVersion)}
	}
	version, ok := field.wholeNumber()
	switch {
	case !ok || version < 1:
		return field.fail(fmt.Sprintf("write version = %d", FormatVersion), "%s is not a format version", field.shown())
	case version > FormatVersion:
		return field.fail("upgrade bellglass", "%d is newer than this bellglass, which reads version %d", version, FormatVersion)
	}
	return nil
}

func (d *document) syntaxError(err error) error {
	fault := &Error{File: d.name, Cause: "invalid TOML: " + strings.TrimPrefix(err.Error(), "toml: "), Hint: `write each setting once, as key = "value"`}
	decodeErr, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fault
	}
	fault.Line, _ = decodeErr.Position()
	if lines := strings.Split(string(d.text), "\n"); fault.Line >= 1 && fault.Line <= len(lines) {
		line, _, _ := strings.Cut(lines[fault.Line-1], "#")
		_, assigned, isAssignment := strings.Cut(line, "=")
		switch {
		case strings.ContainsAny(line, "“”‘’"):
			fault.Cause, fault.Hint = "invalid TOML: curly quotes", `replace them with straight ones (")`
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			fault.Cause, fault.Hint = "invalid TOML: a Markdown code fence", "remove the lines that begin with ```"
		case strings.ContainsAny(line, "\u00a0\u200b\ufeff"):
			fault.Cause, fault.Hint = "invalid TOML: an invisible character, such as a no-break space", "type the line again"
		case isAssignment && !strings.ContainsAny(assigned, `"'[{`) && !strings.Contains(fault.Cause, "already"):
			fault.Hint = `text, sizes and times need quotes, as in "512MiB"; true and false are lower case`
		}
	}
	return fault
}

// plainText undoes what editors and shells do to a text file: UTF-16, a byte
// order mark, and other systems' line ends.
func plainText(data []byte) []byte {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		data = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		data = fromUTF16(data, binary.BigEndian)
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if !bytes.Contains(data, []byte("\n")) {
		return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	// A lone CR stays an error here: it could hide a setting from a reader
	// whose editor shows it as part of a comment.
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	if len(data)%2 != 0 {
		return data // cut short: the parser reports it
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}
