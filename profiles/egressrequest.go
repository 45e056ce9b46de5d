package profiles

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/fault"
)

const (
	anyMethod   = "*"
	oneSegment  = "*"
	anySegments = "**"
	// separators end a segment for some servers and not for others.
	separators = `/\;?#`
)

// RequestPath is a path on whose meaning the gateway and a server can agree.
type RequestPath struct {
	// Escaped is what to send: no dot segments and no empty ones.
	Escaped  string
	segments []string
}

// NormalizePath reads a path as it stands in a request. It refuses one that a
// server could take to lead somewhere else than it seems to.
func NormalizePath(escaped string) (RequestPath, bool) {
	if !strings.HasPrefix(escaped, "/") || strings.ContainsAny(escaped, "?#") {
		return RequestPath{}, false
	}
	var kept, segments []string
	var isFolder bool
	for raw := range strings.SplitSeq(escaped[1:], "/") {
		segment, err := url.PathUnescape(raw)
		switch isFolder = true; {
		case err != nil:
			return RequestPath{}, false
		case segment == "" || segment == ".":
		case segment == "..":
			depth := max(0, len(kept)-1)
			kept, segments = kept[:depth], segments[:depth]
		case isAmbiguous(segment):
			return RequestPath{}, false
		default:
			kept, segments, isFolder = append(kept, raw), append(segments, segment), false
		}
	}
	if isFolder {
		kept = append(kept, "")
	}
	return RequestPath{"/" + strings.Join(kept, "/"), segments}, true
}

// isAmbiguous finds what a second decoding, or a split at another separator,
// could turn into a step upwards.
func isAmbiguous(segment string) bool {
	if !utf8.ValidString(segment) || strings.Contains(segment, "%") || strings.ContainsFunc(segment, unicode.IsControl) {
		return true
	}
	pieces := strings.FieldsFunc(segment, func(r rune) bool { return strings.ContainsRune(separators, r) })
	return slices.ContainsFunc(pieces, func(piece string) bool { return strings.Trim(piece, ". ") == "" })
}

// RequestRule allows one method, or "*", on the paths that match a pattern. In
// the pattern "*" is one segment, and a final "**" any number of them.
type RequestRule struct{ Method, Path string }

// ParseRequestRule reads a rule such as "GET /v1/models/*". Its error is an *Error.
func ParseRequestRule(text string) (RequestRule, error) {
	flaw := &fault.Error{Cause: fault.Quote(text) + " is not a request rule", Hint: `write a method and a path, such as "GET /v1/models/*", with no query`}
	fields := strings.Fields(text)
	if len(fields) != 2 {
		return RequestRule{}, flaw
	}
	method := strings.ToUpper(fields[0])
	path, ok := NormalizePath(fields[1])
	if !ok || method != anyMethod && strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "" {
		return RequestRule{}, flaw
	}
	for i, segment := range path.segments {
		if strings.Contains(segment, "*") && segment != oneSegment && (segment != anySegments || i < len(path.segments)-1) {
			flaw.Hint = "* stands for one whole segment, and ** at the end for any number"
			return RequestRule{}, flaw
		}
	}
	return RequestRule{method, path.Escaped}, nil
}

func (r RequestRule) String() string { return r.Method + " " + r.Path }

// Allows reports whether a request matches. A final slash makes no difference.
func (r RequestRule) Allows(method string, path RequestPath) bool {
	pattern, ok := NormalizePath(r.Path)
	if !ok || r.Method != anyMethod && r.Method != method {
		return false
	}
	for i, want := range pattern.segments {
		switch {
		case want == anySegments:
			return true
		case i == len(path.segments):
			return false
		case want == oneSegment && !strings.ContainsAny(path.segments[i], separators):
		case want != path.segments[i]:
			return false
		}
	}
	return len(pattern.segments) == len(path.segments)
}
