package shim

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bellglass/bellglass/spec"
)

// codedError has a code that containerd's clients act on: "not found", for one,
// means "gone already" to a kill.
type codedError struct {
	code codes.Code
	text string
}

func (e *codedError) Error() string { return e.text }

func notFound(format string, args ...any) error {
	return &codedError{codes.NotFound, fmt.Sprintf(format, args...)}
}

func alreadyExists(format string, args ...any) error {
	return &codedError{codes.AlreadyExists, fmt.Sprintf(format, args...)}
}

func wrongState(format string, args ...any) error {
	return &codedError{codes.FailedPrecondition, fmt.Sprintf(format, args...)}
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
		return status.Error(coded.code, coded.text)
	}
	return status.Error(codes.Unknown, "bellglass: "+err.Error())
}
