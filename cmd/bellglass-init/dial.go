package main

import (
	"encoding/binary"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// bridge does without package net, which would add much to this program's size.
func bridge(portText string) error {
	port, err := strconv.Atoi(portText)
	if err != nil {
		return errUsage
	}
	conn, err := connectTCP(syscall.AF_INET, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
	if err != nil {
		// To some servers, localhost is ::1 alone.
		if conn, _ = connectTCP(syscall.AF_INET6, &syscall.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}); conn == nil {
			return err
		}
	}
	if _, err := os.Stdout.WriteString(inside.Connected); err != nil {
		return err
	}
	go relayAnswer(conn)
	if pump(conn, os.Stdin) != nil { // a server need not read all
		return pump(io.Discard, os.Stdin)
	}
	return nil
}

func relayAnswer(conn *os.File) {
	piece := make([]byte, 32<<10)
	for {
		size, _ := conn.Read(piece[2:]) // a reset is an end too
		binary.BigEndian.PutUint16(piece, uint16(size))
		if _, err := os.Stdout.Write(piece[:2+size]); err != nil || size == 0 {
			return
		}
	}
}

func connectTCP(family int, to syscall.Sockaddr) (*os.File, error) {
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1) // it is only slower without
	for err = syscall.EINTR; err == syscall.EINTR; {
		err = syscall.Connect(fd, to)
	}
	if err != nil && err != syscall.EISCONN {
		_ = syscall.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "the connection"), nil
}

// pump only reads and writes, since a profile may deny splice and its kin.
func pump(to io.Writer, from io.Reader) error {
	_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	return err
}
