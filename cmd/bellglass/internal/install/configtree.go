package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/tomltext"
)

// A draft holds planned contents for some of containerd's config files, by
// path. The rest are as on disk.
type draft map[string]*file

func (d draft) with(path string, f *file) draft {
	next := maps.Clone(d)
	next[path] = f
	return next
}

// A configFile is one of the files that make up containerd's config.
type configFile struct {
	path    string // with links resolved
	content *file
	table   tomltext.Table
	imports []string // absolute paths and patterns
}

// load returns the main config and its imports in the order in which
// containerd merges them.
func (d draft) load(main string) ([]configFile, error) {
	var files []configFile
	for queue := []string{main}; len(queue) > 0; queue = queue[1:] {
		path, content, err := readConfig(queue[0])
		if err != nil {
			return nil, err
		}
		if planned, ok := d[path]; ok {
			content = planned
		} else if content == nil && queue[0] != main {
			return nil, fault.Failf("create it or drop the import", "containerd's config imports %s, which does not exist", path)
		}
		if slices.ContainsFunc(files, func(f configFile) bool { return f.path == path }) || content == nil && queue[0] != main {
			continue
		}
		f := configFile{path: path, content: content}
		if f.table, err = tomltext.Decode(content.bytes()); err != nil {
			return nil, fmt.Errorf("%s is not valid TOML: %w", path, err)
		}
		for _, pattern := range tomltext.Strings(f.table, "imports") {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(queue[0]), pattern)
			}
			f.imports = append(f.imports, filepath.Clean(pattern))
			queue = append(queue, d.expand(filepath.Clean(pattern))...)
		}
		files = append(files, f)
	}
	return files, nil
}

func (d draft) expand(pattern string) []string {
	if !strings.Contains(pattern, "*") {
		return []string{pattern}
	}
	paths, _ := filepath.Glob(pattern)
	for path := range d {
		if matched, _ := filepath.Match(pattern, path); matched {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// effective asks containerd what the draft would amount to, by giving it a
// copy of the files in a scratch folder.
func (d draft) effective(ctx context.Context, service *containerd.Service) (tomltext.Table, error) {
	files, err := d.load(service.Config)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "bellglass-config-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	copyOf := func(i int) string { return filepath.Join(dir, fmt.Sprintf("%d.toml", i)) }
	for i, f := range files {
		delete(f.table, "imports")
		if i+1 < len(files) {
			f.table["imports"] = []string{copyOf(i + 1)}
		}
		text, err := toml.Marshal(f.table)
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(copyOf(i), text, 0o600); err != nil {
			return nil, err
		}
	}
	return dump(ctx, service, copyOf(0))
}

// currentConfig is the effective config of the files as they are.
func currentConfig(ctx context.Context, service *containerd.Service) (tomltext.Table, error) {
	config, err := draft{}.effective(ctx, service)
	if errors.Is(err, errRejected) {
		// The copies have other line numbers than the files that the user can open.
		if _, inPlace := dump(ctx, service, service.Config); inPlace != nil {
			err = inPlace
		}
	}
	return config, err
}

var errRejected = errors.New("rejects")

func dump(ctx context.Context, service *containerd.Service, config string) (tomltext.Table, error) {
	text, err := service.Dump(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("containerd %s %w %s: %w", service.Version, errRejected, service.Config, err)
	}
	return tomltext.Decode(text)
}
