package filetree

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Argument wraps a path for a command line, which crosses to the sandbox as JSON
// and so must be UTF-8. An ordinary path stays as it is, for the log and for policies.
func Argument(path string) string {
	if utf8.ValidString(path) && !strings.HasPrefix(path, `"`) {
		return path
	}
	return strconv.Quote(path)
}

// PathOf undoes Argument.
func PathOf(argument string) string {
	if path, err := strconv.Unquote(argument); err == nil && argument[0] == '"' {
		return path
	}
	return argument
}
