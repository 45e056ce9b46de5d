package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/tomltext"
)

// choosePlacement returns the first draft for which containerd itself reports
// the handler added and nothing else changed. How files merge, and which name
// of the CRI section counts, differ between its releases.
func (p *plan) choosePlacement(ctx context.Context, base draft, before tomltext.Table, shim string) (draft, error) {
	files, err := base.load(p.daemon.Config)
	if err != nil {
		return nil, err
	}
	version := p.configVersion(files)
	var firstFailure error
	for _, target := range p.candidateFiles(files) {
		text := target.content.bytes()
		if len(target.table) == 0 && version > 1 {
			text = tomltext.Append(text, fmt.Sprintf("version = %d\n", version))
		}
		for _, plugin := range pluginNames(target, version) {
			for _, restateRunc := range []bool{false, true} {
				candidate := base.with(target.path, textFile(appendBlock(text, handlerText(plugin, shim, restateRunc))))
				err := p.judge(ctx, candidate, before, shim)
				if err == nil {
					return candidate, nil
				}
				if firstFailure == nil {
					firstFailure = err
				}
			}
		}
	}
	return nil, lines(fmt.Sprintf("cannot add the handler to %s: %v\nadd these settings by hand, then run this again:\n%s",
		p.daemon.Config, firstFailure, unmarked(handlerText(pluginNames(files[0], version)[0], shim, false))))
}

func appendBlock(text []byte, block string) []byte {
	if len(tomltext.TrimBOM(text)) > 0 {
		block = "\n" + block
	}
	return tomltext.Append(text, block)
}

func unmarked(block string) string {
	return strings.TrimSuffix(strings.TrimPrefix(block, beginMark+"\n"), "\n"+endMark+"\n")
}

func (p *plan) judge(ctx context.Context, candidate draft, before tomltext.Table, shim string) error {
	after, err := candidate.effective(ctx, p.daemon)
	if err != nil {
		return err
	}
	if !isCurrent(p.handlerIn(after), shim) {
		return errors.New("containerd would ignore it")
	}
	if key, differs := firstDifference(before, after); differs {
		return fmt.Errorf("it would change %s", key)
	}
	return nil
}

// configVersion is the version that a new file must declare. Up to containerd
// 2.2 the last file's version decides how all of them are read.
func (p *plan) configVersion(files []configFile) int64 {
	for _, f := range slices.Backward(files) {
		if version, ok := f.table["version"].(int64); ok {
			return version
		}
	}
	switch {
	case len(files[0].table) > 0:
		return 1
	case p.daemon.Major < 2:
		return 2
	}
	return 3
}

// candidateFiles lists the files that could hold the handler, best first.
func (p *plan) candidateFiles(files []configFile) []configFile {
	var candidates []configFile
	// Under 1.x a drop-in replaces the whole CRI section, so it would also
	// hide whatever the administrator adds to the main file later.
	if p.daemon.Major >= 2 {
		for _, pattern := range files[0].imports {
			dir := filepath.Dir(pattern)
			path := filepath.Join(dir, "bellglass.toml")
			matched, _ := filepath.Match(pattern, path)
			taken := slices.ContainsFunc(files, func(f configFile) bool { return f.path == path })
			if matched && !taken && !strings.Contains(dir, "*") {
				candidates = append(candidates, configFile{path: path})
			}
		}
	}
	candidates = append(candidates, files[0])
	for _, f := range slices.Backward(files[1:]) {
		candidates = append(candidates, f)
	}
	return candidates
}

// pluginNames lists the names to try for the CRI section in a file, best first.
func pluginNames(f configFile, version int64) []string {
	if own, ok := f.table["version"].(int64); ok {
		version = own
	}
	switch {
	case version >= 3:
		return []string{criV3, criV2}
	// Migration renames the short name to the long one, and of two sections
	// with one name only a random one would survive.
	case version == 2 || tomltext.Lookup(f.table, "plugins", criV2) != nil:
		return []string{criV2, criV3}
	}
	return []string{criV1, criV3}
}
