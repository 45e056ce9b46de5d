package gateway

import (
	"net/url"
	"slices"
	"strings"
)

// These make some servers act on another method or path than the request's. They
// are spelt as foldName leaves them.
var (
	overrideHeaders = []string{
		"x-http-method", "x-http-method-override", "x-method-override", "x-original-method", "x-original-url", "x-original-uri", "x-rewrite-url",
	}
	overrideParameters = []string{"-method", "-httpmethod", "x-http-method-override"}
)

// foldName gives one spelling to names that CGI, PHP and their heirs read alike.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(strings.TrimSpace(name)))
}

func findOverride(r request) (name string, found bool) {
	for _, name := range r.headers {
		if slices.Contains(overrideHeaders, foldName(name)) {
			return name, true
		}
	}
	_, query, _ := strings.Cut(r.target, "?")
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return strings.ContainsRune("&;#", r) }) {
		name, _, _ := strings.Cut(pair, "=")
		name, _, _ = strings.Cut(name, "%00") // as a server written in C would
		if decoded, err := url.QueryUnescape(name); err == nil && slices.Contains(overrideParameters, foldName(decoded)) {
			return name, true
		}
	}
	return "", false
}

// isForwarding reports whether a server would believe a header of its own front end.
func isForwarding(header string) bool {
	name := foldName(header)
	return strings.HasPrefix(name, "x-forwarded-") || name == "forwarded" || name == "x-original-host" || name == "x-host"
}
