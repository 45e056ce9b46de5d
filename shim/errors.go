package shim

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
)

// codedError has a code that containerd's clients act on: "not found", for one,
// means "gone already" to a kill.
type codedError struct {
	code codes.Code
	error
}

func notFound(format string, args ...any) error {
	return &codedError{codes.NotFound, fmt.Errorf(format, args...)}
}

func alreadyExists(format string, args ...any) error {
	return &codedError{codes.AlreadyExists, fmt.Errorf(format, args...)}
}

func wrongState(hint, format string, args ...any) error {
	return &codedError{codes.FailedPrecondition, fault.Failf(hint, format, args...)}
}

// endedError refuses an exec in a container that has ended.
type endedError struct{ *wire.Ending }

// Error begins with runc's words, which clients know.
func (e *endedError) Error() string { return "cannot exec in a stopped state: " + e.Detail }

// because puts what failed before err's cause, and keeps its hint apart.
func because(what string, err error) error {
	inner := fault.Of(err)
	cause := fault.Error{File: inner.File, Line: inner.Line, Cause: inner.Cause}
	return &fault.Error{Kind: inner.Kind, Cause: what + ": " + cause.Error(), Hint: inner.Hint, Err: err}
}

var errFinished = notFound("process already finished")

// toStatus gives err its code. A refusal gets none: containerd appends the
// code's name to the text, and takes some codes for a missing feature.
func toStatus(err error) error {
	if refused, ok := errors.AsType[*spec.Refusal](err); ok {
		return status.Error(codes.Unknown, refused.Error())
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return status.Error(codes.DeadlineExceeded, err.Error())
	}
	if coded, ok := errors.AsType[*codedError](err); ok {
		return status.Error(coded.code, coded.Error())
	}
	return status.Error(codes.Unknown, "bellglass: "+err.Error())
}
