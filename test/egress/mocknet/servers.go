package mocknet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// addresses holds the names that do not lead to Public, as every other does.
var addresses = map[string]string{
	"private.example.test": Private, "link-local.example.test": LinkLocal, "loopback.example.test": "127.0.0.1",
	"own.example.test": Host, "v6.example.test": PublicV6, "mapped.example.test": "::ffff:" + Private, "loopback6.example.test": "::1",
}

// serveDNS notes every datagram, also those that are no query.
func (n *Net) serveDNS(address string) error {
	var socket net.PacketConn
	err := n.inside(func() (err error) {
		socket, err = net.ListenPacket("udp4", address+":53")
		return err
	})
	if err != nil {
		return err
	}
	n.atClose(socket.Close)
	go func() {
		for packet := make([]byte, 1500); ; {
			size, client, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:size]) != nil || len(m.Questions) != 1 {
				n.see(Sighting{What: "datagram", From: hostOf(client.String())})
				continue
			}
			n.see(Sighting{What: "lookup " + nameOf(m.Questions[0]), From: hostOf(client.String())})
			m.Response, m.RecursionAvailable, m.Answers, m.Additionals = true, true, answer(m.Questions[0]), nil
			if reply, err := m.Pack(); err == nil {
				_, _ = socket.WriteTo(reply, client)
			}
		}
	}()
	return nil
}

func nameOf(q dnsmessage.Question) string { return strings.TrimSuffix(q.Name.String(), ".") }

func answer(q dnsmessage.Question) []dnsmessage.Resource {
	address := netip.MustParseAddr(Public)
	if text, ok := addresses[nameOf(q)]; ok {
		address = netip.MustParseAddr(text)
	}
	header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
	switch {
	case q.Type == dnsmessage.TypeA && address.Is4():
		return []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
	case q.Type == dnsmessage.TypeAAAA && address.Is6():
		return []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}}}
	}
	return nil
}

// certificate is self-signed, and good for *.example.test.
var certificate = sync.OnceValue(func() tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "mock internet"}, DNSNames: []string{"*.example.test"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
})

// Authority is what a client must trust, in PEM.
func Authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate().Certificate[0]}))
}

// ServeHTTP serves on a listener until Close, with TLS and HTTP/2 if secure.
func (n *Net) ServeHTTP(listener net.Listener, secure bool, handler http.Handler) {
	if secure {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate()}, NextProtos: []string{"h2", "http/1.1"}})
	}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.see(Sighting{r.Method + " " + r.Host + r.URL.Path, hostOf(r.RemoteAddr), r.Header.Get("Authorization")})
		handler.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }() // until the listener is closed
}

// ServeTCP handles each connection until the listener is closed.
func ServeTCP(listener net.Listener, handle func(net.Conn)) {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				handle(conn)
			}()
		}
	}()
}
