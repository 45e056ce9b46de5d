package safetext

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		`plain "text" and C:\path`:     `plain "text" and C:\path`,
		"größe 大小":                     "größe 大小",
		"one\r\ntwo\t":                 `one\r\ntwo\t`,
		"\x1b[2J\x00\x7f":              `\x1b[2J\x00\x7f`,
		"\u009b\u202e\u2028":           `\u009b\u202e\u2028`,
		"\xff\x9b":                     `\xff\x9b`,
		strings.Repeat("a", MaxLine):   strings.Repeat("a", MaxLine),
		strings.Repeat("a", MaxLine+1): strings.Repeat("a", MaxLine-3) + "...",
		strings.Repeat("é", MaxLine):   strings.Repeat("é", (MaxLine-3)/2) + "...",
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\x1b\xff\u202e")
	f.Add(strings.Repeat("\x00", MaxLine))
	f.Fuzz(func(t *testing.T, in string) {
		got := Line(in)
		if len(got) > MaxLine || !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("unsafe line %q", got)
		}
		if again := Line(got); again != got {
			t.Errorf("a second pass changed %q to %q", got, again)
		}
	})
}
