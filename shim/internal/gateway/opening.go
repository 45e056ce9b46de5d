package gateway

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"golang.org/x/net/http/httpguts"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	firstRead = 4 << 10
	// maxOpening has room for the largest TLS hello.
	maxOpening = 96 << 10
	sshBanner  = "SSH-2.0-"
)

// protocol is what a client's first bytes look like.
type protocol int

const (
	// undecided may yet become an HTTP request line.
	undecided protocol = iota
	plainHTTP
	helloTLS
	brokenTLS
	// helloSSH is told apart only on the port of TLS, where git hosts also offer it.
	helloSSH
	other
)

type opening struct {
	kind       protocol
	serverName string
	// bytes is all that was read.
	bytes []byte
}

// readOpening fails only if the client says nothing at all.
func readOpening(client io.Reader, port uint16) (opening, error) {
	first := make([]byte, firstRead)
	n, err := io.ReadAtLeast(client, first, 1)
	if err != nil {
		return opening{}, err
	}
	// Any type of record counts, since some servers skip those before the hello.
	// Servers do not all check its version, so the start of its content counts
	// too: a hello, a warning and a change of cipher each begin with 1.
	const firstType, lastType, version, contentAt = 20, 24, 3, 5
	readUpTo := func(length int) {
		more, _ := io.ReadAtLeast(client, first[n:], length-n) // the next read meets the error again
		n += more
	}
	if firstType <= first[0] && first[0] <= lastType {
		if readUpTo(contentAt + 1); first[1] == version || first[contentAt] == 1 || port == httpsPort {
			return readHello(first[:n], client), nil
		}
	}
	if port == httpsPort && first[0] == sshBanner[0] {
		readUpTo(len(sshBanner))
	}
	var line firstLine
	kind := line.scan(first[:n])
	// The banner is also a valid HTTP method.
	if port == httpsPort && kind != plainHTTP && bytes.HasPrefix(first, []byte(sshBanner)) {
		kind = helloSSH
	}
	return opening{kind: kind, bytes: first[:n]}, nil
}

// readHello has crypto/tls parse the hello, however it is split, and stops there.
func readHello(first []byte, client io.Reader) opening {
	var rest bytes.Buffer
	found := opening{kind: brokenTLS}
	stream := io.MultiReader(bytes.NewReader(first), io.TeeReader(io.LimitReader(client, maxOpening-int64(len(first))), &rest))
	_ = tls.Server(muted{stream: stream}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		found = opening{kind: helloTLS, serverName: hello.ServerName}
		return nil, errors.ErrUnsupported
	}}).Handshake()
	found.bytes = append(first, rest.Bytes()...)
	return found
}

// greetsWithFinalDot reports whether the server name in a hello is host and a
// dot, which crypto/tls will not parse. That dot is the name's last byte if the
// name changes along with it.
func greetsWithFinalDot(hello []byte, host string) bool {
	copied := bytes.Clone(hello)
	for i, b := range copied {
		if 'A' <= b && b <= 'Z' {
			copied[i] += 'a' - 'A'
		}
	}
	at := bytes.Index(copied, []byte(host+"."))
	if at < 0 {
		return false
	}
	copy(copied, hello)
	becomes := func(last byte) bool {
		copied[at+len(host)] = last
		return sameHost(readHello(copied, bytes.NewReader(nil)).serverName, host+string(last))
	}
	return becomes('y') && becomes('z')
}

// muted is as much of a connection as it takes to read a hello.
type muted struct {
	net.Conn
	stream io.Reader
}

func (m muted) Read(p []byte) (int, error) { return m.stream.Read(p) }
func (muted) Write(p []byte) (int, error)  { return len(p), nil }

// firstLine recognises whatever a lenient server could take for an HTTP request
// line, wherever the stream is split: after any blank space, a line that begins
// with a token, and has a path as its second word, a URL, or a version. A header
// of the PROXY protocol counts as one, since a server would skip it.
type firstLine struct {
	kind  protocol
	place place
	// recent holds the last bytes, letters in lower case.
	recent [6]byte
	length int
}

type place int

const (
	beforeLine place = iota
	inMethod
	afterMethod
	inRest
)

func (l *firstLine) scan(chunk []byte) protocol {
	for i := 0; i < len(chunk) && l.kind == undecided; i++ {
		l.kind = l.step(chunk[i])
	}
	return l.kind
}

func (l *firstLine) step(b byte) protocol {
	if 'A' <= b && b <= 'Z' {
		b += 'a' - 'A'
	}
	copy(l.recent[:], l.recent[1:])
	l.recent[len(l.recent)-1] = b
	l.length++
	endsIn := func(text string) bool { return string(l.recent[len(l.recent)-len(text):]) == text }
	is := func(text string) bool { return l.length == len(text) && endsIn(text) }
	if is("proxy ") || is("\r\n\r\n\x00") {
		return plainHTTP
	}
	blank := b == ' ' || '\t' <= b && b <= '\r'
	if l.place == beforeLine {
		if blank {
			return undecided
		}
		if !httpguts.IsTokenRune(rune(b)) {
			return other
		}
		l.place = inMethod
	}
	switch {
	case b == '\n' || b == 0:
		return other
	case l.place == afterMethod && b == '/', endsIn("://"), endsIn("http/"), endsIn(" rtsp/"), endsIn(" ice/"):
		return plainHTTP
	case l.place != inRest && blank:
		l.place = afterMethod
	case l.place != inMethod || b < 'a' || b > 'z':
		l.place = inRest
	}
	return undecided
}

// notHTTP cuts a stream that turns into HTTP after it has passed for something
// else, before the server has a whole request line.
type notHTTP struct {
	io.Reader
	line firstLine
}

func (r *notHTTP) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.line.scan(p[:n]) == plainHTTP {
		return 0, block(wire.EgressProtocol, "an HTTP request that did not begin as one")
	}
	return n, err
}
