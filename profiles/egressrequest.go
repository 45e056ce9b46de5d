package profiles

import (
	"net/url"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

const (
	anyMethod   = "*"
	oneSegment  = "*"
	anySegments = "**"
)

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
	path, ok := cleanPattern(fields[1])
	if !ok || method != anyMethod && strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "" {
		return RequestRule{}, flaw
	}
	segments := segmentsOf(path)
	for i, raw := range segments {
		if segment := unescape(raw); strings.Contains(segment, "*") && segment != oneSegment && (segment != anySegments || i < len(segments)-1) {
			flaw.Hint = "* stands for one whole segment, and ** at the end for any number"
			return RequestRule{}, flaw
		}
	}
	return RequestRule{method, path}, nil
}

// cleanPattern removes dot segments and empty ones.
func cleanPattern(path string) (string, bool) {
	if !strings.HasPrefix(path, "/") || strings.ContainsAny(path, "?#") {
		return "", false
	}
	var kept []string
	var isFolder bool
	for raw := range strings.SplitSeq(path[1:], "/") {
		segment, err := url.PathUnescape(raw)
		switch isFolder = true; {
		case err != nil:
			return "", false
		case segment == "" || segment == ".":
		case segment == "..":
			kept = kept[:max(0, len(kept)-1)]
		case readSegment(raw).ups > 0:
			return "", false
		default:
			kept, isFolder = append(kept, raw), false
		}
	}
	if isFolder {
		kept = append(kept, "")
	}
	return "/" + strings.Join(kept, "/"), true
}

// segmentsOf splits a path, whose final slash makes no difference.
func segmentsOf(path string) []string { return strings.Split(strings.TrimSuffix(path, "/"), "/")[1:] }

func (r RequestRule) String() string { return r.Method + " " + r.Path }

// Allows reports whether a request matches, however a server reads its path,
// which is given as it stands in the request.
func (r RequestRule) Allows(method, path string) bool {
	if r.Method != anyMethod && r.Method != method || !strings.HasPrefix(path, "/") {
		return false
	}
	pattern, segments := segmentsOf(r.Path), segmentsOf(path)
	for i, raw := range pattern {
		switch want := unescape(raw); {
		case want == anySegments:
			return i == 0 || staysBelow(segments[i:]) // nothing lies above the root
		case i == len(segments):
			return false
		case want == oneSegment && readSegment(segments[i]).isSingle:
		case want == oneSegment || !spells(segments[i], want):
			return false
		}
	}
	return len(pattern) == len(segments)
}

// spells reports whether a segment is a standard spelling of text.
func spells(raw, text string) bool {
	decoded, err := url.PathUnescape(raw)
	return err == nil && decoded == text && !strings.Contains(raw, "#")
}
