package install

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/profiles"
)

const (
	configName  = "config.toml"
	emptyConfig = "version = 1\n"
)

// settings holds bellglass's own config and profiles, by relative name.
type settings map[string]*file

// readSettings reads config.toml and profiles/*.toml from dir, if one is named.
func readSettings(dir string) (settings, error) {
	if dir == "" {
		return nil, nil
	}
	names := []string{configName}
	entries, _ := os.ReadDir(filepath.Join(dir, "profiles"))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".toml" {
			names = append(names, filepath.Join("profiles", entry.Name()))
		}
	}
	s := settings{}
	for _, name := range names {
		_, f, err := readConfig(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if f == nil {
			return nil, fmt.Errorf("--settings: %s has no %s", dir, name)
		}
		s[name] = textFile(f.data)
	}
	return s, nil
}

// load reads the settings as the shim would, from a copy in a scratch folder.
// Faults are reported under the name that the file would have in dir.
func (s settings) load(dir string) (*profiles.Config, error) {
	scratch, err := os.MkdirTemp("", "bellglass-settings-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	var copies journal
	for name, f := range s {
		if err := copies.replace(filepath.Join(scratch, name), f); err != nil {
			return nil, err
		}
	}
	config, err := loadWithProfiles(filepath.Join(scratch, configName))
	if err != nil {
		return nil, lines(strings.ReplaceAll(err.Error(), scratch, dir))
	}
	return config, nil
}

func loadWithProfiles(path string) (*profiles.Config, error) {
	if _, err := os.Lstat(path); err != nil {
		return profiles.DefaultConfig(), nil
	}
	config, err := profiles.LoadConfig(path)
	if err != nil {
		return nil, err
	}
	return config, config.Check()
}

// planSettings brings in new settings, if any, and the allowed folders. It
// returns the config that the shim will find.
func (p *plan) planSettings(wanted settings, mounts []string) (config *profiles.Config, err error) {
	replacing := wanted != nil
	if replacing {
		config, err = wanted.load(p.configDir)
	} else {
		wanted = settings{}
		config, err = loadWithProfiles(p.configFile())
	}
	if err != nil {
		return nil, err
	}
	for _, mount := range mounts {
		if err := p.allowMount(wanted, config, mount); err != nil {
			return nil, fmt.Errorf("--allow-mount %s: %w", mount, err)
		}
	}

	planned := len(p.steps)
	var written []string
	// Backward puts the profiles before the config that names them.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(wanted))) {
		path, current, err := readConfig(p.settingsFile(name))
		if err != nil {
			return nil, err
		}
		written = append(written, path)
		original, untouched := p.record.original(path, current)
		if !untouched {
			original = current
		}
		if p.planWrite(path, current, wanted[name]) {
			p.record.remember(path, roleSettings, original, wanted[name])
		}
	}
	for _, path := range p.record.paths(roleSettings) {
		if replacing && !slices.Contains(written, path) {
			if err := p.planRestore(path); err != nil {
				return nil, err
			}
		}
	}
	if len(p.steps) > planned {
		p.steps = append(p.steps, step{
			summary: "check " + p.configFile() + " and its profiles",
			do: func(context.Context) error {
				_, err := loadWithProfiles(p.configFile())
				return err
			},
		})
	}
	return config, nil
}
