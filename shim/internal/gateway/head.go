package gateway

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bellglass/bellglass/internal/wire"
)

// chunked is the length of a body that does not give one.
const chunked = -1

var errMalformed error = block(wire.EgressProtocol, "not valid HTTP")

// head is the start of a request in HTTP/1. net/http would lose the order and
// the spelling of its headers.
type head struct {
	method, target, version string
	fields                  fields
	length                  int64
}

// A field is a header. rest is all that follows its colon.
type field struct{ name, rest string }

func (f field) value() string { return strings.Trim(f.rest, " \t") }

type fields []field

// lines reads lines that take at most left bytes together.
type lines struct {
	from *bufio.Reader
	left int
}

func (l *lines) next() (string, error) {
	var line []byte
	for {
		piece, err := l.from.ReadSlice('\n')
		line = append(line, piece...)
		switch l.left -= len(piece); {
		case l.left < 0:
			return "", errMalformed
		case !errors.Is(err, bufio.ErrBufferFull):
			return strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r"), err
		}
	}
}

// fields reads up to and including an empty line.
func (l *lines) fields() (all fields, err error) {
	for {
		line, err := l.next()
		if line == "" || err != nil {
			return all, err
		}
		name, rest, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(rest) {
			return nil, errMalformed
		}
		all = append(all, field{name, rest})
	}
}

// readHead takes only what every server reads alike.
func readHead(from *bufio.Reader) (*head, error) {
	in := lines{from, maxHeaders}
	line, err := in.next()
	for line == "" && err == nil {
		line, err = in.next()
	}
	if line == "" {
		return nil, err
	}
	words := strings.Split(line, " ")
	if len(words) != 3 || !httpguts.ValidHeaderFieldName(words[0]) || words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0" {
		return nil, errMalformed
	}
	h := &head{method: words[0], target: words[1], version: words[2]}
	if err == nil {
		h.fields, err = in.fields()
	}
	if isEnd(err) || len(h.fields.values("Host")) > 1 {
		err = errMalformed
	}
	if err != nil {
		return nil, err
	}
	return h, h.settleLength()
}

// settleLength leaves one statement of the body's length, in its plainest form,
// so that no server can take a part of the body for a request.
func (h *head) settleLength() error {
	codings, lengths := h.fields.values("Transfer-Encoding"), slices.Compact(h.fields.values("Content-Length"))
	switch {
	case len(codings) == 1 && strings.ToLower(codings[0]) == "chunked" && h.version == "HTTP/1.1":
		h.length = chunked
		h.fields.set("Transfer-Encoding", "chunked")
		h.fields.drop("Content-Length")
	case len(codings) > 0 || len(lengths) > 1:
		return errMalformed
	case len(lengths) == 1:
		length, err := strconv.ParseUint(lengths[0], 10, 63)
		if err != nil {
			return errMalformed
		}
		h.length = int64(length)
		h.fields.set("Content-Length", strconv.FormatUint(length, 10))
	}
	return nil
}

// request also turns a whole URL into a path, and its host outranks the header's.
func (h *head) request() request {
	r := request{method: h.method, length: h.length, authority: strings.Join(h.fields.values("Host"), "")}
	scheme, rest, isURL := strings.Cut(h.target, "://")
	if scheme = strings.ToLower(scheme); isURL && (scheme == "http" || scheme == "https") {
		end := strings.IndexAny(rest+"/", "/?")
		r.authority, h.target = rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	}
	r.target = h.target
	for _, f := range h.fields {
		r.headers = append(r.headers, f.name)
	}
	upgrades := h.fields.values("Upgrade")
	r.webSocket = len(upgrades) == 1 && strings.ToLower(upgrades[0]) == "websocket"
	return r
}

// keepsAlive reports whether the client means to send another request.
func (h *head) keepsAlive() bool {
	return h.version == "HTTP/1.1" && !httpguts.HeaderValuesContainsToken(h.fields.values("Connection"), "close")
}

func (h *head) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, h.method+" "+h.target+" "+h.version+"\r\n")
	return cmp.Or(err, h.fields.writeTo(w))
}

func (all fields) writeTo(w io.Writer) error {
	var text []byte
	for _, f := range all {
		text = append(text, f.name+":"+f.rest+"\r\n"...)
	}
	_, err := w.Write(append(text, "\r\n"...))
	return err
}

func (all fields) values(name string) (values []string) {
	for _, f := range all {
		if strings.EqualFold(f.name, name) {
			values = append(values, f.value())
		}
	}
	return values
}

func (all *fields) drop(name string) {
	*all = slices.DeleteFunc(*all, func(f field) bool { return strings.EqualFold(f.name, name) })
}

// set leaves one field of a name, where and as the first was spelt.
func (all *fields) set(name, value string) {
	at := slices.IndexFunc(*all, func(f field) bool { return strings.EqualFold(f.name, name) })
	if at < 0 {
		*all = append(*all, field{name, " " + value})
		return
	}
	kept := field{(*all)[at].name, " " + value}
	all.drop(name)
	*all = slices.Insert(*all, at, kept)
}

// dropOptions removes some of the options of the Connection header.
func (all *fields) dropOptions(unwanted func(option string) bool) {
	options := strings.FieldsFunc(strings.Join(all.values("Connection"), ","), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
	switch kept := slices.DeleteFunc(slices.Clone(options), unwanted); len(kept) {
	case len(options):
	case 0:
		all.drop("Connection")
	default:
		all.set("Connection", strings.Join(kept, ", "))
	}
}
