// Package tomltext edits TOML as text, so that comments, order, line endings
// and a byte order mark survive the edit.
package tomltext

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/bellglass/bellglass/internal/fault"
)

const bom = "\uFEFF"

// Table is a decoded TOML table.
type Table = map[string]any

// TrimBOM returns text without its byte order mark.
func TrimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte(bom)) }

// Decode parses text. Its error names the line.
func Decode(text []byte) (Table, error) {
	table := Table{}
	err := toml.Unmarshal(TrimBOM(text), &table)
	if positioned, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := positioned.Position()
		// Text copied from a web page has them, and the parser names only one byte.
		if rows := strings.Split(string(text), "\n"); line <= len(rows) && strings.ContainsAny(rows[line-1], "\u00a0\u200b") {
			err = errors.New("it has an invisible character, such as a no-break space: type the line again")
		}
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return table, err
}

// Lookup returns the table at the given key, or nil.
func Lookup(table Table, key ...string) Table {
	for _, name := range key {
		table, _ = table[name].(Table)
	}
	return table
}

// Strings returns the strings in a decoded array.
func Strings(table Table, key string) []string {
	var found []string
	items, _ := table[key].([]any)
	for _, item := range items {
		if s, ok := item.(string); ok {
			found = append(found, s)
		}
	}
	return found
}

// Quote returns s as a TOML basic string. Profiles' digests depend on its spelling.
func Quote(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case !strconv.IsPrint(r):
			fmt.Fprintf(&b, `\U%08X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

// Append adds lines at the end, in the line endings that text uses.
func Append(text []byte, lines string) []byte {
	if len(TrimBOM(text)) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		lines = "\n" + lines
	}
	return insert(text, len(text), lines)
}

func insert(text []byte, at int, added string) []byte {
	if bytes.Contains(text, []byte("\r\n")) {
		added = strings.ReplaceAll(added, "\n", "\r\n")
	}
	return slices.Concat(text[:at], []byte(added), text[at:])
}

// A statement is a table header, a key with its value, or a comment on a line
// of its own. Its span covers whole lines.
type statement struct {
	kind       unstable.Kind
	key        []string // from the document's root
	start, end int
	valueEnd   int // just past the value's last byte
	// For an array: just past its last item, or 0 if it is empty.
	lastItemEnd int
}

func statements(text []byte) ([]statement, error) {
	body := TrimBOM(text)
	shift := len(text) - len(body)
	parser := unstable.Parser{KeepComments: true}
	parser.Reset(body)
	var all []statement
	var table []string
	for parser.NextExpression() {
		node := parser.Expression()
		s := statement{kind: node.Kind}
		from, to := span(node)
		if node.Kind != unstable.Comment {
			for parts := node.Key(); parts.Next(); {
				partFrom, partTo := span(parts.Node())
				if s.key == nil {
					from = partFrom
				}
				to = max(to, partTo)
				s.key = append(s.key, string(parts.Node().Data))
			}
		}
		switch node.Kind {
		case unstable.Table, unstable.ArrayTable:
			table = s.key
		case unstable.KeyValue:
			s.key = slices.Concat(table, s.key)
			s.valueEnd = shift + to
			if node.Value().Kind == unstable.Array {
				if end := lastItemEnd(body, node); end > 0 {
					s.lastItemEnd = shift + end
				}
			}
		}
		s.start = shift + bytes.LastIndexByte(body[:from], '\n') + 1
		s.end = len(text)
		if n := bytes.IndexByte(body[to:], '\n'); n >= 0 {
			s.end = shift + to + n + 1
		}
		all = append(all, s)
	}
	return all, parser.Error()
}

func span(node *unstable.Node) (from, to int) {
	return int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)
}

// lastItemEnd walks back from an array's closing bracket over spaces, commas
// and comments.
func lastItemEnd(body []byte, keyValue *unstable.Node) int {
	commentAt := map[int]int{} // a comment's last byte, to its first
	var collect func(*unstable.Node)
	collect = func(node *unstable.Node) {
		if node.Kind == unstable.Comment {
			from, to := span(node)
			commentAt[to-1] = from
		}
		for children := node.Children(); children.Next(); {
			collect(children.Node())
		}
	}
	collect(keyValue.Value())
	_, end := span(keyValue)
	for at := end - 2; ; at-- {
		if from, ok := commentAt[at]; ok {
			at = from
		} else if body[at] == '[' {
			return 0
		} else if !strings.ContainsRune(" \t\r\n,", rune(body[at])) {
			return at + 1
		}
	}
}

// RemoveTables removes every header and key whose full name satisfies
// unwanted, and every comment line equal to one of comments.
func RemoveTables(text []byte, unwanted func(key []string) bool, comments ...string) ([]byte, error) {
	all, err := statements(text)
	if err != nil {
		return nil, err
	}
	var kept []byte
	next := 0
	for _, s := range all {
		line := string(bytes.TrimSpace(text[s.start:s.end]))
		if s.kind == unstable.Comment && slices.Contains(comments, line) || s.kind != unstable.Comment && unwanted(s.key) {
			kept = append(kept, text[next:s.start]...)
			next = s.end
		}
	}
	return append(kept, text[next:]...), nil
}

// AppendTable adds an inline table with the given fields (`a = 1`) to the
// array table.key, in whichever of TOML's spellings the text uses for it.
func AppendTable(text []byte, table, key string, fields ...string) ([]byte, error) {
	all, err := statements(text)
	if err != nil {
		return nil, err
	}
	find := func(kind unstable.Kind, name ...string) *statement {
		i := slices.IndexFunc(all, func(s statement) bool { return s.kind == kind && slices.Equal(s.key, name) })
		if i < 0 {
			return nil
		}
		return &all[i]
	}
	item := "{ " + strings.Join(fields, ", ") + " }"
	assignment := key + " = [" + item + "]\n"
	var edited []byte
	switch array, header := find(unstable.KeyValue, table, key), find(unstable.Table, table); {
	case array != nil && array.lastItemEnd > 0:
		edited = insert(text, array.lastItemEnd, ", "+item)
	case array != nil:
		edited = insert(text, array.valueEnd-1, item)
	case find(unstable.ArrayTable, table, key) != nil:
		edited = Append(text, "\n[["+table+"."+key+"]]\n"+strings.Join(fields, "\n")+"\n")
	case header != nil && header.end == len(text):
		edited = Append(text, assignment)
	case header != nil:
		edited = insert(text, header.end, assignment)
	default:
		// A table made of dotted keys cannot be given a header later.
		dotted := slices.IndexFunc(all, func(s statement) bool { return s.kind == unstable.KeyValue && s.key[0] == table })
		if dotted >= 0 {
			edited = insert(text, all[dotted].start, table+"."+assignment)
		} else {
			edited = Append(text, "\n["+table+"]\n"+assignment)
		}
	}
	if _, err := Decode(edited); err != nil {
		return nil, fault.Failf("add "+item+" to it by hand", "cannot extend %s.%s as it is written", table, key)
	}
	return edited, nil
}
