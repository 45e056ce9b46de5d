package gateway

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A script is all that a client and a server say on one connection, and how it ends.
type script struct {
	turns []turn
	// The ender ends the connection. The other then has the last words, and closes.
	ender     role
	ending    string
	lastWords string
}

type role string

const (
	theClient role = "client"
	theServer role = "server"
)

type turn struct {
	speaker role
	text    string
	// spends is set on a reply or body after which the gateway, if it reads the
	// requests, takes the next to a new connection.
	spends bool
}

func (s *script) say(speaker role, text string) {
	s.turns = append(s.turns, turn{speaker: speaker, text: text})
}

// dice make scripts. None holds what docs/egress.md lists as changed on the way.
type dice struct{ *rand.Rand }

func diceFor(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 0))} }

func (d dice) pick(texts ...string) string { return texts[d.IntN(len(texts))] }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) payload() string {
	size := []int{1, 10, 10, 5000, 5000, 70_000}[d.IntN(6)]
	if d.oneIn(80) {
		size = 3 << 20
	}
	bytes := make([]byte, size/2+d.IntN(size/2+1)+1)
	_, _ = rand.NewChaCha8([32]byte{byte(d.Uint32())}).Read(bytes)
	return string(bytes)
}

func (d dice) target() (target string) {
	for range 1 + d.IntN(4) {
		target += "/" + d.pick("a", "a%2Fb", "x|y", "100%25.csv", "caf%E9.txt", "caf\xc3\xa9", "https:", "", ".", "..", "%2e%2E", "a;b=c", `{"^"}`, "%7e", `a\b`)
	}
	return target + d.pick("", "", "?", "?a=b&a=c", "?x=%zz;y|z", "?//a?b")
}

// headers are those that both versions of HTTP take.
func (d dice) headers(table bool) (all [][2]string) {
	names := []string{"accept", "X-ODD_name.1", "Accept-Encoding", "User-Agent", "Proxy-Authorization", "Range", "X-Twice", "x-twice"}
	if !table {
		names = append(names, "X-Forwarded-For", "Forwarded", "X-Forwarded-Host", "X-HTTP-Method-Override")
	}
	for range d.IntN(6) {
		all = append(all, [2]string{d.pick(names...), d.pick("1", "a, b", "caf\xe9", "a\tb", `"q"`, strings.Repeat("v", 6000))})
	}
	return all
}

func (d dice) headerLines(table bool) (text string) {
	for _, header := range d.headers(table) {
		text += header[0] + ":" + d.pick(" ", " ", "", " \t") + header[1] + d.pick("", "", " ") + "\r\n"
	}
	return text
}

func (d dice) chunks(trailers string) (text string) {
	for range d.IntN(4) {
		data := d.payload()
		text += fmt.Sprintf(d.pick("%x", "%X", "%08x")+"\r\n%s\r\n", len(data), data)
	}
	return text + "0\r\n" + trailers + "\r\n"
}

// request returns a head and a body in HTTP/1.
func (d dice) request(method, version string, table bool) (head, body string) {
	head = method + " " + d.target() + " " + version + "\r\n" + d.headerLines(table) + d.pick("Host", "host") + ": " + testHost + "\r\n" +
		d.pick("", "", "Connection: keep-alive, X-Twice\r\nKeep-Alive: 5\r\n", "TE: trailers\r\n")
	switch {
	case method != "POST" && method != "PUT":
	case version == "HTTP/1.1" && d.oneIn(2):
		trailers := ""
		if !table {
			trailers = d.headerLines(table)
		}
		head, body = head+"transfer-encoding: chunked\r\n", d.chunks(trailers)
	default:
		body = d.payload()
		head += fmt.Sprintf("Content-Length: %d\r\n", len(body))
	}
	return head + "\r\n", body
}

// reply also says whether only the connection's end can end it.
func (d dice) reply(method string) (text string, last bool) {
	text = d.pick("", "", "", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 Hints\r\nlink: </a>\r\n\r\n") +
		d.pick("HTTP/1.1 200 Fine", "HTTP/1.1 401 ", "HTTP/1.1 599 odd words") + "\r\n" + d.headerLines(false)
	body := d.payload()
	switch d.IntN(8) {
	case 0:
		return "HTTP/1.0 200 OK\r\n\r\n" + body, method != "HEAD"
	case 1:
		return "no HTTP at all\n" + body, true
	case 2:
		return "HTTP/1.1 304 Same\r\nContent-Length: 7\r\n\r\n", false
	case 3, 4:
		text, body = text+"Transfer-Encoding: chunked\r\n\r\n", d.chunks(d.headerLines(false))
	default:
		text += fmt.Sprintf("content-length: %d\r\n\r\n", len(body))
	}
	if method == "HEAD" {
		body = ""
	}
	return text + body, false
}

func (d dice) httpScript(table bool) (s script) {
	for more := true; more; more = more && !d.oneIn(3) {
		if d.oneIn(8) {
			s.say(theClient, "GET "+d.target()+" HTTP/1.1\r\nHost: "+testHost+"\r\nconnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Key: a\r\n\r\n")
			if !d.oneIn(3) {
				s.say(theServer, "HTTP/1.1 101 Yes\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"+d.pick("", "a first frame"))
				d.chat(&s)
				return d.end(s)
			}
			s.say(theServer, "HTTP/1.1 426 No\r\nContent-Length: 0\r\n\r\n")
		}
		method := d.pick("GET", "HEAD", "POST", "POST", "PUT", "DELETE", "PROPFIND", "lower")
		head, body := d.request(method, d.pick("HTTP/1.1", "HTTP/1.1", "HTTP/1.0"), table)
		reply, last := d.reply(method)
		// No request to a host with a table may follow a body in a reply to HEAD.
		more = !last && (!table || !strings.HasPrefix(reply, "HTTP/1.0"))
		early := d.oneIn(4)
		if early {
			s.say(theClient, head)
			s.say(theServer, reply)
			s.say(theClient, body)
		} else {
			s.say(theClient, head+body)
			s.say(theServer, reply)
		}
		s.turns[len(s.turns)-1].spends = body != "" && (table || early)
	}
	return d.end(s)
}

func (d dice) chat(s *script) {
	for range 1 + d.IntN(3) {
		s.say(theClient, "\x00"+d.payload())
		s.say(theServer, d.payload())
	}
}

func (d dice) otherScript() (s script) {
	if d.oneIn(8) {
		s.say(theServer, "220 the server speaks first\r\n")
	}
	d.chat(&s)
	return d.end(s)
}

// end may also cut the server's last turn short, or make it hang until the client ends.
func (d dice) end(s script) script {
	s.ender, s.ending = role(d.pick(string(theClient), string(theServer))), d.pick("close", "close", "reset", "close without TLS's goodbye")
	if last := &s.turns[len(s.turns)-1]; last.speaker == theServer && !d.oneIn(3) {
		at := d.IntN(len(last.text)) * d.IntN(2)
		if s.ender == theClient && s.ending != "reset" {
			s.lastWords = last.text[at:]
		}
		last.text = last.text[:at]
	}
	return s
}
