package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/bellglass/bellglass/test/egress/mocknet"
)

const (
	host        = "bench.example.test"
	transfer    = 256 << 20
	connections = 300
	chunk       = 256 << 10
)

// A client on port 7 begins with one of these bytes.
const (
	wantsMuch = iota
	sendsMuch
	wantsLittle
)

// A measurement runs inside a container, against a server's address.
type measurement struct {
	title, unit, profile string
	take                 func(address string) (float64, error)
}

var measurements = []measurement{
	{"TCP download", "MB/s", "egress", rate(overTCP(wantsMuch))},
	{"TCP upload", "MB/s", "egress", rate(overTCP(sendsMuch))},
	{"HTTPS download", "MB/s", "egress", rate(get("https", transfer))},
	{"HTTP download", "MB/s", "egress", rate(get("http", transfer))},
	{"HTTPS download, with request rules", "MB/s", "inspected", rate(get("https", transfer))},
	{"TCP connection", "ms", "egress", latency(overTCP(wantsLittle))},
	{"HTTPS connection", "ms", "egress", latency(get("https", 1))},
	{"HTTP connection", "ms", "egress", latency(get("http", 1))},
	{"HTTPS connection, with request rules", "ms", "inspected", latency(get("https", 1))},
}

func runClient(title string) error {
	i := slices.IndexFunc(measurements, func(m measurement) bool { return m.title == title })
	if i < 0 {
		return fmt.Errorf("no measurement is called %q", title)
	}
	addresses, err := net.LookupHost(host)
	if err != nil {
		return err
	}
	figure, err := measurements[i].take(addresses[0])
	fmt.Println(figure)
	return err
}

func rate(exchange func(address string) error) func(string) (float64, error) {
	return func(address string) (float64, error) {
		start := time.Now()
		err := exchange(address)
		return transfer / 1e6 / time.Since(start).Seconds(), err
	}
}

func latency(exchange func(address string) error) func(string) (float64, error) {
	return func(address string) (float64, error) {
		times := make([]time.Duration, connections)
		for i := range times {
			start := time.Now()
			if err := exchange(address); err != nil {
				return 0, err
			}
			times[i] = time.Since(start)
		}
		slices.Sort(times)
		return times[connections/2].Seconds() * 1000, nil
	}
}

func overTCP(wish byte) func(address string) error {
	return func(address string) error {
		conn, err := net.Dial("tcp", net.JoinHostPort(address, "7"))
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		_, err = conn.Write([]byte{wish})
		switch wish {
		case wantsMuch:
			return errors.Join(err, drain(conn, transfer))
		case sendsMuch:
			return errors.Join(err, fill(conn, transfer), drain(conn, 1))
		}
		return errors.Join(err, drain(conn, 1))
	}
}

// get makes one request on a connection of its own.
func get(scheme string, size int) func(address string) error {
	return func(address string) error {
		transport := &http.Transport{TLSClientConfig: &tls.Config{}, DialContext: func(_ context.Context, network, target string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(target)
			return net.Dial(network, net.JoinHostPort(address, port))
		}}
		defer transport.CloseIdleConnections()
		reply, err := (&http.Client{Transport: transport}).Get(fmt.Sprintf("%s://%s/%d", scheme, host, size))
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if reply.StatusCode != http.StatusOK {
			return errors.New(reply.Status)
		}
		return drain(reply.Body, size)
	}
}

func fill(w io.Writer, size int) (err error) {
	for buffer := make([]byte, min(size, chunk)); size > 0 && err == nil; size -= len(buffer) {
		_, err = w.Write(buffer)
	}
	return err
}

func drain(r io.Reader, size int) (err error) {
	for buffer := make([]byte, min(size, chunk)); size > 0 && err == nil; size -= len(buffer) {
		_, err = io.ReadFull(r, buffer)
	}
	return err
}

func serve(internet *mocknet.Net) error {
	for _, port := range []int{80, 443} {
		listener, err := internet.Listen(port)
		if err != nil {
			return err
		}
		internet.ServeHTTP(listener, port == 443, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			size, _ := strconv.Atoi(r.URL.Path[1:])
			w.Header().Set("Content-Length", strconv.Itoa(size))
			_ = fill(w, size) // the client notices
		}))
	}
	listener, err := internet.Listen(7)
	if err != nil {
		return err
	}
	mocknet.ServeTCP(listener, func(conn net.Conn) {
		var wish [1]byte
		switch _, err := conn.Read(wish[:]); {
		case err != nil:
		case wish[0] == wantsMuch:
			_ = fill(conn, transfer)
		case wish[0] == wantsLittle || drain(conn, transfer) == nil:
			_ = fill(conn, 1)
		}
	})
	return nil
}
