package shim

import (
	"context"

	"github.com/containerd/containerd/v2/pkg/shim"
	"github.com/containerd/containerd/v2/pkg/shutdown"
	"github.com/containerd/containerd/v2/plugins"
	"github.com/containerd/plugin"
	"github.com/containerd/plugin/registry"
	"github.com/containerd/ttrpc"
)

func registerService(address string, claim func()) {
	registry.Register(&plugin.Registration{
		Type:     plugins.TTRPCPlugin,
		ID:       "task",
		Requires: []plugin.Type{plugins.EventPlugin, plugins.InternalPlugin},
		InitFn: func(ic *plugin.InitContext) (any, error) {
			publisher, err := ic.GetByID(plugins.EventPlugin, "publisher")
			if err != nil {
				return nil, err
			}
			exit, err := ic.GetByID(plugins.InternalPlugin, "shutdown")
			if err != nil {
				return nil, err
			}
			s := newService(ic.Context, publisher.(shim.Publisher), exit.(shutdown.Service), claim)
			s.containerd = address
			return s, nil
		},
	})
}

// RegisterTTRPC serves both versions of the task API, whose messages are the
// same on the wire.
func (s *service) RegisterTTRPC(server *ttrpc.Server) error {
	methods := &ttrpc.ServiceDesc{Methods: map[string]ttrpc.Method{
		"Create": method(s.Create), "Start": method(s.Start), "Exec": method(s.Exec), "Delete": method(s.Delete),
		"State": method(s.State), "Wait": method(s.Wait), "Pids": method(s.Pids), "Connect": method(s.Connect),
		"Kill": method(s.Kill), "Pause": method(s.Pause), "Resume": method(s.Resume),
		"ResizePty": method(s.ResizePty), "CloseIO": method(s.CloseIO),
		"Stats": method(s.Stats), "Update": method(s.Update),
		"Checkpoint": method(s.Checkpoint), "Shutdown": method(s.Shutdown),
	}}
	server.RegisterService("containerd.task.v2.Task", methods)
	server.RegisterService("containerd.task.v3.Task", methods)
	return nil
}

func method[Request, Response any](call func(context.Context, *Request) (Response, error)) ttrpc.Method {
	return func(ctx context.Context, unmarshal func(any) error) (any, error) {
		var request Request
		if err := unmarshal(&request); err != nil {
			return nil, err
		}
		response, err := call(ctx, &request)
		if err != nil {
			return nil, toStatus(err)
		}
		return response, nil
	}
}
