package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// ErrNoCRI means that containerd runs without its Kubernetes service.
var ErrNoCRI = errors.New("containerd's CRI plugin is not running")

// Handlers returns the names of the runtime handlers that the running
// containerd offers to kubelet.
func (d *Daemon) Handlers(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := grpc.NewClient("unix:"+d.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	// One call does not justify importing Kubernetes. On the wire the request
	// is {1: verbose}, and the answer holds a map of strings in field 2.
	var answer emptypb.Empty
	err = conn.Invoke(ctx, "/runtime.v1.RuntimeService/Status", wrapperspb.Bool(true), &answer)
	if status.Code(err) == codes.Unimplemented {
		return nil, ErrNoCRI
	} else if err != nil {
		return nil, fmt.Errorf("ask containerd for its handlers: %w", err)
	}
	var config struct {
		Containerd struct{ Runtimes map[string]struct{} }
	}
	for _, entry := range fields(answer.ProtoReflect().GetUnknown(), 2) {
		key, value := fields(entry, 1), fields(entry, 2)
		if len(key) == 1 && len(value) == 1 && string(key[0]) == "config" {
			err := json.Unmarshal(value[0], &config)
			return slices.Sorted(maps.Keys(config.Containerd.Runtimes)), err
		}
	}
	return nil, errors.New("containerd's status does not list its handlers")
}

// fields returns each length-delimited value of one field in a message.
func fields(message []byte, want protowire.Number) [][]byte {
	var values [][]byte
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}
