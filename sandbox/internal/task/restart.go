package task

import (
	"context"
	"time"

	tasks "github.com/containerd/containerd/api/services/tasks/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
)

// restartTimeout is how long containerd may be away before a call to it fails.
const restartTimeout = 30 * time.Second

// outlastRestart repeats a call that containerd was not there to answer.
func outlastRestart(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	const attempts = 5
	lost := invoke(ctx, method, request, reply, conn, options...)
	for range attempts {
		if status.Code(lost) != codes.Unavailable || !reconnect(ctx, conn) {
			break
		}
		err := invoke(ctx, method, request, reply, conn, options...)
		// These two say that the first try got through, and only its answer was lost.
		if code := status.Code(err); code == codes.AlreadyExists || code == codes.FailedPrecondition {
			switch request.(type) {
			case *tasks.ExecProcessRequest:
				if code == codes.AlreadyExists {
					return nil
				}
			case *tasks.StartRequest, *tasks.CreateTaskRequest:
				return nil
			default:
				return lost
			}
		}
		lost = err
	}
	return lost
}

func reconnect(ctx context.Context, conn *grpc.ClientConn) bool {
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(100 * time.Millisecond):
		}
		if state := conn.GetState(); state == connectivity.Ready || state == connectivity.Shutdown {
			return state == connectivity.Ready
		}
		conn.Connect()
		conn.ResetConnectBackoff()
	}
}
