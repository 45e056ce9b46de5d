// Package fault is the error that bellglass shows to a person: what is wrong,
// and the way out.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bellglass/bellglass/internal/safetext"
)

// Kind says whether trying again can help.
type Kind string

// The kinds.
const (
	// Failed is a request that bellglass could not see through.
	Failed Kind = "failed"
	// Refused is a request that can never work as it stands.
	Refused Kind = "refused"
)

// AskDoctor is the hint for a failure whose cause is not known.
const AskDoctor = "run 'bellglass doctor'"

// ErrRefused is matched, through errors.Is, by every Error of the kind Refused.
var ErrRefused = errors.New("refused")

// Error is a cause with its way out. As JSON it crosses from the shim to its clients.
type Error struct {
	Kind Kind `json:"kind,omitempty"`
	// File and Line are set as far as a file is at fault.
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
	Cause string `json:"cause"`
	Hint  string `json:"hint,omitempty"`
	// Err is the error behind Cause, if any.
	Err error `json:"-"`
}

// Failf returns an Error of the kind Failed. As in fmt.Errorf, %w wraps.
func Failf(hint, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{Kind: Failed, Cause: cause.Error(), Hint: hint, Err: cause}
}

// Refusef is Failf for the kind Refused.
func Refusef(hint, format string, args ...any) error { return Refuse(Failf(hint, format, args...)) }

// Refuse gives err the kind Refused, and keeps its text.
func Refuse(err error) error {
	refused := *Of(err)
	refused.Kind, refused.Err = Refused, err
	return &refused
}

// Of returns err as an Error with the same text, and the hint of the one that it wraps.
func Of(err error) *Error {
	if own, ok := err.(*Error); ok {
		return own
	}
	kind := Failed
	if errors.Is(err, ErrRefused) {
		kind = Refused
	}
	flaw := &Error{Kind: kind, Cause: err.Error(), Err: err}
	if inner, ok := errors.AsType[*Error](err); ok {
		if cause, wraps := strings.CutSuffix(flaw.Cause, (&Error{Hint: inner.Hint}).Error()); wraps {
			flaw.Cause, flaw.Hint = cause, inner.Hint
		}
	}
	return flaw
}

// Error returns one line that is safe to print: "FILE:LINE: CAUSE (hint: HINT)".
func (e *Error) Error() string {
	text := e.Cause
	switch {
	case e.Line > 0:
		text = fmt.Sprintf("%s:%d: %s", e.File, e.Line, text)
	case e.File != "":
		text = e.File + ": " + text
	}
	if e.Hint != "" {
		text += " (hint: " + e.Hint + ")"
	}
	return safetext.Line(text)
}

func (e *Error) Unwrap() error { return e.Err }

// Is makes an Error of the kind Refused match ErrRefused.
func (e *Error) Is(target error) bool { return target == ErrRefused && e.Kind == Refused }
