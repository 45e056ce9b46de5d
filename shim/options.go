package shim

import (
	"fmt"
	"path"

	runcoptions "github.com/containerd/containerd/api/types/runc/options"
	runtimeoptions "github.com/containerd/containerd/api/types/runtimeoptions/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
)

// readOptions reads the trusted runtime options. Those of another runtime are
// refused: ignoring them would run something other than what was asked.
func readOptions(id string, packed *anypb.Any) (*runtimeoptions.Options, error) {
	options := &runtimeoptions.Options{}
	if len(packed.GetValue()) == 0 || namesOnlyTheCgroupDriver(packed) {
		return options, nil
	}
	if name := path.Base(packed.GetTypeUrl()); name != string(proto.MessageName(options)) {
		return nil, refusal(id, "runtime options of the type "+name+" were given",
			"pass none, or runtimeoptions.v1.Options with a ConfigPath")
	}
	if err := proto.Unmarshal(packed.GetValue(), options); err != nil {
		return nil, fmt.Errorf("read the runtime options: %w", err)
	}
	return options, nil
}

// namesOnlyTheCgroupDriver is true of what nerdctl sends under systemd to a
// runtime named bellglass.v1. The form of the spec's cgroup path says the same.
func namesOnlyTheCgroupDriver(packed *anypb.Any) bool {
	given := &runcoptions.Options{}
	return packed.UnmarshalTo(given) == nil && proto.Equal(given, &runcoptions.Options{SystemdCgroup: true})
}

// refusal refuses a request for what no spec holds.
func refusal(id, cause, hint string) *spec.Refusal {
	return &spec.Refusal{Subject: fmt.Sprintf("container %q", id), Reasons: []wire.Denial{{Rule: wire.RuleRunsc, Cause: cause, Hint: hint}}}
}
