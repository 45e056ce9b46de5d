package install

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/internal/wire"
)

// The names that the CRI plugin's section has had, by config version.
const (
	criV1 = "cri"
	criV2 = "io.containerd.grpc.v1.cri"
	criV3 = "io.containerd.cri.v1.runtime"
)

const (
	beginMark = "# Added by `bellglass install`; `bellglass uninstall` takes it out again."
	endMark   = "# End of bellglass's lines."
)

// The shim must see gVisor's annotations in order to refuse them aloud.
var podAnnotations = []string{"io.bellglass.*", "dev.gvisor.*"}

func isHandlerKey(key []string) bool {
	return len(key) >= 5 && key[0] == "plugins" && slices.Equal(key[2:5], []string{"containerd", "runtimes", handlerName})
}

// handlerText is the handler in one spelling.
func handlerText(plugin, shim string, restateRunc bool) string {
	header := func(name string) string {
		return fmt.Sprintf("[plugins.%s.containerd.runtimes.%s]\n", tomltext.Quote(plugin), name)
	}
	text := beginMark + "\n"
	if restateRunc {
		text += "# containerd 1.x forgets its built-in runc handler once any other is listed.\n" +
			header("runc") + "  runtime_type = \"io.containerd.runc.v2\"\n  sandbox_mode = \"podsandbox\"\n"
	}
	return text + header(handlerName) +
		"  runtime_type = " + tomltext.Quote(wire.Runtime) + "\n" +
		"  runtime_path = " + tomltext.Quote(shim) + "\n" +
		"  pod_annotations = [\"" + strings.Join(podAnnotations, `", "`) + "\"]\n" +
		endMark + "\n"
}

// handlerIn returns the handler from an effective config, looking only where
// this containerd does.
func (p *plan) handlerIn(config tomltext.Table) tomltext.Table {
	plugin := criV3
	if p.daemon.Major < 2 {
		plugin = criV2
	}
	return tomltext.Lookup(config, "plugins", plugin, "containerd", "runtimes", handlerName)
}

func passesAnnotations(handler tomltext.Table) bool {
	listed := tomltext.Strings(handler, "pod_annotations")
	return !slices.ContainsFunc(podAnnotations, func(want string) bool { return !slices.Contains(listed, want) })
}

func isCurrent(handler tomltext.Table, shim string) bool {
	return handler["runtime_type"] == wire.Runtime && handler["runtime_path"] == shim && passesAnnotations(handler)
}

// planHandler registers the runtime with containerd's Kubernetes service, and
// reports whether there is one. ctr and nerdctl need no registration.
func (p *plan) planHandler(ctx context.Context, shim string) (registered bool, err error) {
	if p.rootless {
		return false, nil
	}
	config, err := currentConfig(ctx, p.daemon)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(tomltext.Strings(config, "disabled_plugins"), func(name string) bool {
		return name == criV1 || name == criV2 || name == criV3
	}) {
		p.notef("containerd's CRI plugin is disabled, so its config is left alone; nerdctl and ctr need no change to it")
		return false, nil
	}
	if isCurrent(p.handlerIn(config), shim) {
		return true, nil
	}

	// Start from the config as it would be had bellglass never been installed.
	base, err := p.withoutHandler()
	if err != nil {
		return false, err
	}
	if err := p.withoutGeneratedHandler(base); err != nil {
		return false, err
	}
	if len(base) > 0 {
		if config, err = base.effective(ctx, p.daemon); err != nil {
			return false, err
		}
	}
	if handler := p.handlerIn(config); handler != nil {
		return true, p.acceptOwnHandler(handler)
	}
	chosen, err := p.choosePlacement(ctx, base, config, shim)
	if err != nil {
		return false, err
	}
	return true, p.planDraft(base, chosen, shim)
}

// acceptOwnHandler leaves alone a handler that the administrator wrote.
func (p *plan) acceptOwnHandler(handler tomltext.Table) error {
	if handler["runtime_type"] != wire.Runtime {
		return fault.Failf("rename or remove it", "containerd's config already has a handler %q, of type %q", handlerName, handler["runtime_type"])
	}
	p.notef("containerd's config already has a handler %q, which is left as it is", handlerName)
	if !passesAnnotations(handler) {
		p.notef("give that handler pod_annotations = %q, or pods cannot pick a profile", podAnnotations)
	}
	return nil
}

// planDraft writes the chosen draft, and has containerd read the real files.
func (p *plan) planDraft(base, chosen draft, shim string) error {
	files, err := chosen.load(p.daemon.Config)
	if err != nil {
		return err
	}
	for _, f := range files {
		if clean := p.withoutBOM(f.path, f.content); !clean.equal(f.content) {
			chosen[f.path] = clean
		}
	}
	if err := p.moveIntoTemplate(base, chosen, files[0]); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(chosen)) {
		current, err := readFile(path)
		if err != nil {
			return err
		}
		original, ok := base[path]
		if !ok {
			original = current
		}
		if p.planWrite(path, current, chosen[path]) {
			p.configChanged = true
		}
		if !original.equal(chosen[path]) {
			p.record.remember(path, roleContainerd, original, chosen[path])
		} else if p.record.Files[path] != nil {
			p.record.forget(path)
		}
	}
	if !p.configChanged {
		return nil
	}
	p.steps = append(p.steps, step{
		summary: "check the config with containerd " + p.daemon.Version,
		do: func(ctx context.Context) error {
			config, err := dump(ctx, p.daemon, p.daemon.Config)
			if err == nil && !p.daemon.Generated && !isCurrent(p.handlerIn(config), shim) {
				return fmt.Errorf("containerd does not see the handler in %s", p.daemon.Config)
			}
			return err
		},
	})
	return nil
}

// withoutBOM drops a byte order mark, with which containerd 2 does not start.
func (p *plan) withoutBOM(path string, f *file) *file {
	clean := tomltext.TrimBOM(f.bytes())
	if p.daemon.Major < 2 || bytes.Equal(clean, f.bytes()) {
		return f
	}
	p.notef("%s loses its byte order mark, which containerd %s cannot read", path, p.daemon.Version)
	return textFile(clean)
}
