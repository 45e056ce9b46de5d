package gateway

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

// Only an allowed name gets an address.
func FuzzQuery(f *testing.F) {
	f.Add(query(f, testHost+".", dnsmessage.TypeA))
	f.Add(query(f, "other.test.", dnsmessage.TypeAAAA))
	g, err := newGateway(Settings{Policy: policy(f, testHost)}, func(Event) {})
	assert.NoError(f, err)
	f.Fuzz(func(t *testing.T, packet []byte) {
		packed, _, _ := g.answer(packet)
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		assert.NoError(t, reply.Unpack(packed))
		for _, answer := range reply.Answers {
			assert.Equal(t, "the name answered", strings.ToLower(answer.Header.Name.String()), testHost+".")
		}
	})
}

// No byte is lost, a hello reads alike however it is split, and what passes as
// another protocol is no HTTP request.
func FuzzOpening(f *testing.F) {
	for _, seed := range []string{string(helloFor(testHost)), "GET / HTTP/1.1\r\nHost: a\r\n\r\n", "X-1 * HTTP/1.0\n\n", "SSH-2.0\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		for _, port := range []uint16{httpsPort, 8443} {
			whole, _ := readOpening(bytes.NewReader(stream), port)
			rest := iotest.OneByteReader(bytes.NewReader(stream))
			split, _ := readOpening(rest, port)
			all := io.MultiReader(bytes.NewReader(split.bytes), rest)
			assert.Equal(t, "the server name", split.serverName, whole.serverName)
			if split.kind == other || split.kind == undecided || split.kind == helloSSH {
				passed, _ := io.ReadAll(&notHTTP{Reader: all})
				if _, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(passed))); err == nil {
					t.Errorf("%q passed unread", passed)
				}
			} else if again, _ := io.ReadAll(all); !bytes.Equal(again, stream) {
				t.Errorf("%q became %q", stream, again)
			}
		}
	})
}

// What the gateway writes, read back as a server would, keeps to the rules.
func FuzzRequest(f *testing.F) {
	for _, target := range []string{"/open/a%2fb?c", "/x/../open/%2e/;a", "https://" + testHost + "/open"} {
		f.Add([]byte("GET " + target + " HTTP/1.1\r\nHost: " + testHost + "\r\nUpgrade: websocket\r\n\r\n"))
	}
	g := &gateway{Settings: inspecting(f, 0, "GET /open/**"), report: func(Event) {}}
	d := &dialogue{encrypted: true, session: &session{gateway: g, to: target{Destination: profiles.Destination{Host: testHost, Port: httpsPort}}}}
	f.Fuzz(func(t *testing.T, text []byte) {
		h, err := readHead(bufio.NewReader(bytes.NewReader(text)))
		if err != nil {
			return
		}
		r := h.request()
		if d.admit(r) != nil {
			return
		}
		d.prepare(h, r)
		var wire bytes.Buffer
		assert.NoError(t, h.writeTo(&wire))
		got, err := http.ReadRequest(bufio.NewReader(&wire))
		if err != nil {
			return
		}
		host, _, _ := strings.Cut(got.Host, ":")
		cleaned := path.Clean(strings.NewReplacer(`\`, "/", ";", "/").Replace(got.URL.Path))
		if !sameHost(host, testHost) || got.ContentLength != r.length || got.Method != http.MethodGet || !strings.HasPrefix(cleaned+"/", "/open/") {
			t.Errorf("the server got %s %s for %s", got.Method, got.RequestURI, got.Host)
		}
	})
}

func FuzzAttempt(f *testing.F) {
	f.Add([]byte("\x45" + strings.Repeat("\x00", 15) + "\xc6\x13\x00\x01" + "\x80\x00\x01\xbb"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if dialled, ok := destinationOf(packet); ok && !bytes.Equal(dialled.Addr().AsSlice(), packet[16:20]) {
			t.Errorf("read %s from %x", dialled, packet)
		}
	})
}
