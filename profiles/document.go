package profiles

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/textfile"
	"github.com/bellglass/bellglass/internal/units"
)

// document is the text of one TOML file.
type document struct {
	name string
	text []byte
}

// parseDocument checks a file's syntax and version and returns its top table.
func parseDocument(name string, data []byte) (value, error) {
	if units.Size(len(data)) > maxFileSize {
		return value{}, tooLarge(name)
	}
	doc := &document{name: name, text: textfile.Normalize(data)}
	var top map[string]any
	if err := toml.Unmarshal(doc.text, &top); err != nil {
		return value{}, doc.syntaxError(err)
	}
	root := value{doc: doc, raw: top}
	return root, checkVersion(root)
}

func tooLarge(name string) error {
	return &fault.Error{File: name, Cause: "the file is larger than " + maxFileSize.String(), Hint: "check that this is the file you meant"}
}

// checkVersion runs before any other key is read: a newer file's keys are
// unknown here, and calling them typos would mislead.
func checkVersion(root value) error {
	field, found := root.lookup("version")
	if !found {
		return &fault.Error{File: root.doc.name, Line: 1, Cause: "the version is missing", Hint: fmt.Sprintf("begin with: version = %d", FormatVersion)}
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
	flaw := &fault.Error{File: d.name, Cause: "invalid TOML: " + strings.TrimPrefix(err.Error(), "toml: "), Hint: `write each setting once, as key = "value"`}
	decodeErr, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return flaw
	}
	flaw.Line, _ = decodeErr.Position()
	if lines := strings.Split(string(d.text), "\n"); flaw.Line >= 1 && flaw.Line <= len(lines) {
		line, _, _ := strings.Cut(lines[flaw.Line-1], "#")
		_, assigned, isAssignment := strings.Cut(line, "=")
		switch {
		case strings.ContainsAny(line, "“”‘’"):
			flaw.Cause, flaw.Hint = "invalid TOML: curly quotes", `replace them with straight ones (")`
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			flaw.Cause, flaw.Hint = "invalid TOML: a Markdown code fence", "remove the lines that begin with ```"
		case strings.ContainsAny(line, "\u00a0\u200b\ufeff"):
			flaw.Cause, flaw.Hint = "invalid TOML: an invisible character, such as a no-break space", "type the line again"
		case isAssignment && !strings.ContainsAny(assigned, `"'[{`) && !strings.Contains(flaw.Cause, "already"):
			flaw.Hint = `text, sizes and times need quotes, as in "512MiB"; true and false are lower case`
		}
	}
	return flaw
}
