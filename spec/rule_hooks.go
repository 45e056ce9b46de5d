package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// filterHooks refuses hooks that nobody vouches for: they run on the host, as
// root, outside the sandbox.
func filterHooks(h *hardening) {
	in := h.in.Hooks
	if in == nil {
		return
	}
	count := 0
	keep := func(stage string, hooks []specs.Hook) (kept []specs.Hook) {
		for _, hook := range hooks {
			if !slices.Contains(h.Config.AllowedHooks, hook.Path) && !h.engine.ownsHook(stage, hook) {
				h.refuse(wire.RuleHooks, "the "+stage+" hook "+hook.Path+" would run on the host",
					"remove it, or have the administrator add it to allowed_hooks in the config")
				continue
			}
			hook.Args, hook.Env = slices.Clone(hook.Args), slices.Clone(hook.Env)
			kept = append(kept, hook)
			count++
		}
		return kept
	}
	out := &specs.Hooks{
		Prestart:        keep("prestart", in.Prestart), //nolint:staticcheck // deprecated, but runsc still runs it
		CreateRuntime:   keep("createRuntime", in.CreateRuntime),
		CreateContainer: keep("createContainer", in.CreateContainer),
		StartContainer:  keep("startContainer", in.StartContainer),
		Poststart:       keep("poststart", in.Poststart),
		Poststop:        keep("poststop", in.Poststop),
	}
	if count > 0 {
		h.out.Hooks = out
	}
}
