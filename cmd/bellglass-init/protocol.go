package main

import (
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// The verbs that only this program uses.
const (
	verbSupervise = "supervise"
	verbTend      = "tend"
	verbRemember  = "remember"
)

// address is abstract, so no cleaning of /tmp removes it.
var address = &syscall.SockaddrUnix{Name: "@bellglass-init"}

// request is what the supervisor is asked, once for each connection.
type request struct {
	Verb        string
	Job, Signal string
	Command     command
	Changes     shellState
}

// reply is one of the answers to a request. The last has Done or an Error.
type reply struct {
	inside.Reply
	Shell shellState
	Done  bool
	Error string
}

// command holds bytes, since JSON would change a string that is not UTF-8.
type command struct {
	Path, Dir []byte
	Args, Env list
}

// list holds strings, each ended by a NUL.
type list []byte

func newList(items []string) (l list) {
	for _, item := range items {
		l = append(append(l, item...), 0)
	}
	return l
}

func (l list) items() []string {
	all := strings.Split(string(l), "\x00")
	return all[:len(all)-1]
}
