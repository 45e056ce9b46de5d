package install

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/tomltext"
)

// withoutHandler drafts each file that install edited with the handler gone.
func (p *plan) withoutHandler() (draft, error) {
	d := draft{}
	for _, path := range p.record.paths(roleContainerd) {
		current, err := readFile(path)
		if err != nil {
			return nil, err
		}
		original, untouched := p.record.original(path, current)
		switch {
		case untouched || current == nil:
			d[path] = original
		case current.link != "":
			d[path] = current
		case isTemplate(path):
			d[path] = textFile(withoutMarkedBlock(current.data))
		default:
			// By structure, since tools that rewrite the file drop our comments
			// and people put their own tables between them.
			text, err := tomltext.RemoveTables(current.data, isHandlerKey, beginMark, endMark)
			if err != nil {
				return nil, fmt.Errorf("%s is not valid TOML: %w", path, err)
			}
			d[path] = textFile(text)
		}
	}
	return d, nil
}

func withoutMarkedBlock(text []byte) []byte {
	before, rest, _ := bytes.Cut(text, []byte(beginMark))
	_, after, closed := bytes.Cut(rest, []byte(endMark))
	if !closed {
		return text
	}
	return slices.Concat(before, bytes.TrimLeft(after, "\r\n"))
}

func (p *plan) planHandlerRemoval() error {
	d, err := p.withoutHandler()
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(d)) {
		current, err := readFile(path)
		if err != nil {
			return err
		}
		restored := d[path]
		if p.daemon.Running { // and must come back from the restart
			restored = p.withoutBOM(path, restored)
		}
		if p.planWrite(path, current, restored) {
			p.configChanged = true
		}
		p.record.forget(path)
	}
	if p.configChanged && p.daemon.Running {
		p.steps = append(p.steps, step{
			summary: "check the config with containerd " + p.daemon.Version,
			do:      p.checkConfigWithoutHandler,
		})
	}
	return nil
}

func (p *plan) checkConfigWithoutHandler(ctx context.Context) error {
	config, err := dump(ctx, p.daemon, p.daemon.Config)
	if err != nil {
		return err
	}
	for _, plugin := range []string{criV2, criV3} {
		if tomltext.Lookup(config, "plugins", plugin, "containerd")["default_runtime_name"] == handlerName {
			return fault.Failf("change that in "+p.daemon.Config+" first", "%q is containerd's default_runtime_name", handlerName)
		}
	}
	return nil
}
