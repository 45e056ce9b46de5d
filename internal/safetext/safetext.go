// Package safetext prepares untrusted text for a terminal or a log.
package safetext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxLine is the most bytes that Line returns.
const MaxLine = 1024

const cutMark = "..."

// Line returns s as one printable line. Control codes, line breaks, invisible
// and direction-changing characters and invalid UTF-8 become Go escapes, and
// text past MaxLine is cut. Applying it twice changes nothing more.
func Line(s string) string {
	var out strings.Builder
	cutAt := 0 // the last boundary between characters that leaves room for cutMark
	for len(s) > 0 {
		r, width := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && width == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case strconv.IsPrint(r):
			out.WriteString(s[:width])
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		if out.Len() > MaxLine {
			return out.String()[:cutAt] + cutMark
		}
		if out.Len() <= MaxLine-len(cutMark) {
			cutAt = out.Len()
		}
		s = s[width:]
	}
	return out.String()
}
