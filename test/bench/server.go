package main

import (
	"errors"
	"io"
	"net"
	"time"
)

const (
	serverPort   = "7000"
	transferSize = 128 << 20
	chunkSize    = 256 << 10
)

// A wish is the first byte that a client sends.
type wish byte

const (
	wantsLittle wish = iota
	wantsMuch
	sendsMuch
)

// sizes are the bytes that follow the wish, and those of the reply.
func (w wish) sizes() (request, reply int) {
	switch w {
	case wantsMuch:
		return 0, transferSize
	case sendsMuch:
		return transferSize, 1
	}
	return 0, 1
}

// ask makes one exchange, on a connection of its own.
func (w wish) ask(address string) error {
	conn, err := net.DialTimeout("tcp", address, time.Minute)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	request, reply := w.sizes()
	_, err = conn.Write([]byte{byte(w)})
	return errors.Join(err, conn.SetDeadline(time.Now().Add(time.Minute)), send(conn, request), receive(conn, reply))
}

// serve runs inside a container.
func serve(host string) error {
	listener, err := net.Listen("tcp4", net.JoinHostPort(host, serverPort))
	if err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		var first [1]byte
		if _, err := conn.Read(first[:]); err == nil {
			request, reply := wish(first[0]).sizes()
			_, _ = receive(conn, request), send(conn, reply) // the client notices
		}
		_ = conn.Close()
	}
}

func send(w io.Writer, size int) (err error) {
	for chunk := make([]byte, min(size, chunkSize)); size > 0 && err == nil; size -= len(chunk) {
		_, err = w.Write(chunk)
	}
	return err
}

func receive(r io.Reader, size int) (err error) {
	for chunk := make([]byte, min(size, chunkSize)); size > 0 && err == nil; size -= len(chunk) {
		_, err = io.ReadFull(r, chunk)
	}
	return err
}
