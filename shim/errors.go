package shim

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bellglass/bellglass/spec"
)

// containerd's clients act on these codes: "not found", for one, means "gone
// already" to a kill.
func notFound(format string, args ...any) error {
	return status.Errorf(codes.NotFound, format, args...)
}

func alreadyExists(format string, args ...any) error {
	return status.Errorf(codes.AlreadyExists, format, args...)
}

func wrongState(format string, args ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, args...)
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
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.Error(codes.Unknown, "bellglass: "+err.Error())
}
