package gitrepo

import (
	"bytes"
	"strings"
)

// setting is one assignment of a git config. Its subsection is left out.
type setting struct{ section, key, value string }

// parseConfig goes on past a line that git would refuse: to find too much is safe.
func parseConfig(content []byte) (all []setting) {
	text := strings.ReplaceAll(string(bytes.TrimPrefix(content, []byte("\xef\xbb\xbf"))), "\r\n", "\n")
	for section := ""; ; {
		switch text = strings.TrimLeft(text, " \t\r\n\v\f"); {
		case text == "":
			return all
		case text[0] == '[':
			section, text = readWord(text[1:])
			text = skipHeader(text)
		default:
			var key, value string
			key, text = readWord(text)
			if rest, assigns := strings.CutPrefix(strings.TrimLeft(text, " \t"), "="); assigns {
				value, text = readValue(rest)
				all = append(all, setting{section, key, value})
			} else {
				_, text, _ = strings.Cut(text, "\n")
			}
		}
	}
}

func readWord(text string) (word, rest string) {
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-")
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

// skipHeader passes a section's closing bracket. A quoted subsection may hold others.
func skipHeader(text string) string {
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == '\n', c == ']' && !quoted:
			return text[i+1:]
		}
	}
	return ""
}

var escapes = map[byte]string{'\n': "", 'n': "\n", 't': "\t", 'b': "\b", '\\': `\`, '"': `"`}

func readValue(text string) (value, rest string) {
	var read []byte
	i, end := 0, 0 // end leaves out the last spaces
	for quoted, comment := false, false; i < len(text) && text[i] != '\n'; i++ {
		switch c := text[i]; {
		case comment || !quoted && (c == '#' || c == ';'):
			comment = true
			continue
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(read) > 0 {
				read = append(read, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			read = append(read, escapes[text[i]]...)
		default:
			read = append(read, c)
		}
		end = len(read)
	}
	return string(read[:end]), text[i:]
}
