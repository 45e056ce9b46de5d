package containerd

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
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// ErrNoCRI means that containerd runs without its Kubernetes service.
var ErrNoCRI = errors.New("containerd's CRI plugin is not running")

// Handlers returns the names of the runtime handlers that the running
// containerd offers to kubelet.
func (s *Service) Handlers(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := grpc.NewClient("unix:"+s.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	answer, err := cri.NewRuntimeServiceClient(conn).Status(ctx, &cri.StatusRequest{Verbose: true})
	if status.Code(err) == codes.Unimplemented {
		return nil, ErrNoCRI
	} else if err != nil {
		return nil, fmt.Errorf("ask containerd for its handlers: %w", err)
	}
	// containerd 1.7 leaves the answer's own list of handlers empty.
	var config struct {
		Containerd struct{ Runtimes map[string]struct{} }
	}
	if err := json.Unmarshal([]byte(answer.GetInfo()["config"]), &config); err != nil {
		return nil, fmt.Errorf("containerd's status does not list its handlers: %w", err)
	}
	return slices.Sorted(maps.Keys(config.Containerd.Runtimes)), nil
}
