package mcp

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/bellglass/bellglass/test/assert"
)

func textOf(a *answer) string { return a.result("").Content[0].(*mcp.TextContent).Text }

func TestLines(t *testing.T) {
	long := strings.Repeat("x", maxOutput)
	for _, c := range []struct {
		text         string
		first, limit int
		want         string
	}{
		{"", 1, 0, "[bellglass: the file is empty]"},
		{"a\nb", 1, 0, "a\nb"},
		{"a\nb\n", 2, 1, "b\n"},
		{"é\n\xe9\n\xe9", 1, 0, "é\n\ufffd\n\ufffd\n[bellglass: line 2 is not UTF-8, so write_file could not put this text back as it was]"},
		{"a\nb\n", 3, 0, "the file ends before line 3 (hint: start earlier)"},
		{"a\nb", 3, 0, "the file ends before line 3 (hint: start earlier)"},
		{"a\n" + long + "x\nc", 1, 0, "a\n[bellglass: there is more, from the offset 2]"},
		{"a\n" + long + "x\nc", 2, 0, long + "\n[bellglass: line 2 is cut short; a command can show its rest, and any more lines start at the offset 3]"},
		{"a\n" + long + "x\nc", 3, 0, "c"},
	} {
		var a answer
		err := a.lines(strings.NewReader(c.text), c.first, c.limit)
		got := textOf(&a)
		if err != nil {
			got = err.Error()
		}
		assert.Equal(t, fmt.Sprintf("%.10q from line %d", c.text, c.first), got, c.want)
	}
}

func TestPagesAddUpToTheFile(t *testing.T) {
	more := regexp.MustCompile(`\[bellglass: there is more, from the offset (\d+)\]$`)
	rapid.Check(t, func(t *rapid.T) {
		var file, read string
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, maxOutput-1), 1, 8).Draw(t, "sizes") {
			file += strings.Repeat("x", size) + "\n"
		}
		limit := rapid.IntRange(0, 3).Draw(t, "limit")
		for offset := 1; offset > 0; {
			var a answer
			assert.NoError(t, a.lines(strings.NewReader(file), offset, limit))
			page := textOf(&a)
			read, offset = read+more.ReplaceAllString(page, ""), 0
			if next := more.FindStringSubmatch(page); next != nil {
				offset, _ = strconv.Atoi(next[1])
			}
		}
		assert.Equal(t, "whether the pages are the file", read == file, true)
	})
}

func TestEdit(t *testing.T) {
	for name, c := range map[string]struct {
		file, old, new string
		all            bool
		want           string
	}{
		"once":          {"a b", "b", "c", false, "a c"},
		"all":           {"a a", "a", "b", true, "b b"},
		"CRLF":          {"a\r\nb\r\n", "a", "a\nc", false, "a\r\nc\r\nb\r\n"},
		"mixed ends":    {"a\r\nb\nc\n", "b\nc", "d\ne", false, "a\r\nd\ne\n"},
		"mark, Latin-1": {"\ufeffa\xe9", "a", "b", false, "\ufeffb\xe9"},
		"into Latin-1":  {"a\xe9", "a", "é", false, "only ASCII"},
		"UTF-16":        {"\xff\xfea\x00\r\x00\n\x00", "a\n", "é\n", false, "\xff\xfe\xe9\x00\r\x00\n\x00"},
		"broken UTF-16": {"\xff\xfea\x00b", "a", "b", false, "but is not"},
		"twice":         {"a a", "a", "b", false, "occurs 2 times"},
		"overlapping":   {"aaa", "aa", "b", false, "occurs 2 times"},
		"absent":        {"a", "b", "c", false, "not in the file"},
		"empty":         {"a", "", "c", true, "is empty"},
		"growing":       {strings.Repeat("a", 1<<12), "a", strings.Repeat("b", 1<<13), true, "16 MiB"},
	} {
		if got, _, err := (editArguments{Old: c.old, New: c.new, All: c.all}).apply([]byte(c.file)); err != nil {
			assert.Contains(t, err.Error(), c.want)
		} else {
			assert.Equal(t, name, string(got), c.want)
		}
	}
}
