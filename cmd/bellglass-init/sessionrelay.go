package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"unsafe"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// relaySession joins standard input and output to the supervisor. It passes
// bytes and no descriptors, which a checkpoint could not save.
func relaySession(verb string, args []string) error {
	r, err := sessionRequest(verb, args)
	if err != nil {
		return (&inside.Sender{To: os.Stdout}).Conclude(err)
	}
	peer, err := dial()
	if err != nil {
		return fmt.Errorf("cannot reach the first process: %w", err)
	}
	text, _ := json.Marshal(r) // its types cannot fail
	if _, err := peer.Write(text); err != nil {
		return err
	}
	ended := make(chan error, 2)
	// Bare, so that package os tries no splice.
	pass := func(to io.Writer, from io.Reader) {
		_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, inside.MaxFrame))
		ended <- err
	}
	if verb == inside.Steer {
		go pass(peer, os.Stdin)
		go pass(os.Stdout, peer)
	} else {
		pass(os.Stdout, peer)
	}
	return <-ended
}

func sessionRequest(verb string, args []string) (r request, err error) {
	switch r.Verb = verb; {
	case verb == inside.Attach && len(args) == 1:
		r.Job = args[0]
	case verb == inside.Open && len(args) > 0:
		asked := args
		// Under commands.allow, the shim has refused a bash that is not there.
		if _, err := os.Stat(bash); err != nil && args[0] == bash {
			args = append([]string{"/bin/sh"}, args[1:]...)
		}
		if r.Command, err = newCommand(args); err != nil {
			failure := inside.Failure{Text: err.Error(), Errno: syscall.ENOENT}
			if _, why := exec.LookPath(args[0]); !errors.Is(why, exec.ErrNotFound) && !errors.Is(why, os.ErrNotExist) {
				failure.Errno = syscall.EACCES
			}
			return r, failure
		}
		hideArguments(asked)
	case verb != inside.Steer || len(args) > 0:
		return r, errUsage
	}
	return r, nil
}

// hideArguments blanks some of os.Args where the kernel keeps them, or ps would
// show the command twice, and a pkill -f for it would cut off its output.
func hideArguments(args []string) {
	for _, arg := range args {
		copy(unsafe.Slice(unsafe.StringData(arg), len(arg)), strings.Repeat(" ", len(arg)))
	}
}
