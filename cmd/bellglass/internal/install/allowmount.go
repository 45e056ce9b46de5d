package install

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/profiles"
)

// allowMount adds DIR or DIR:ro to the config's text in wanted, and to config.
func (p *plan) allowMount(wanted settings, config *profiles.Config, mount string) error {
	dir, readOnly := strings.CutSuffix(mount, ":ro")
	dir, err := resolveFolder(dir)
	if err != nil {
		return err
	}
	for _, allowed := range config.Mounts.Allow {
		if allowed.Path != dir {
			continue
		}
		if allowed.Writable == readOnly {
			return fault.Failf("change that in "+p.configFile(), "it is already allowed with writable = %t", allowed.Writable)
		}
		return nil
	}
	current := wanted[configName]
	if current == nil {
		if _, current, err = readConfig(p.configFile()); err != nil {
			return err
		}
	}
	if current == nil {
		current = textFile([]byte(emptyConfig))
	}
	text, err := tomltext.AppendTable(current.data, "mounts", "allow", "path = "+tomltext.Quote(dir), fmt.Sprintf("writable = %t", !readOnly))
	if err != nil {
		return err
	}
	wanted[configName] = textFile(text)
	config.Mounts.Allow = append(config.Mounts.Allow, profiles.HostPath{Path: dir, Writable: !readOnly})
	return nil
}

// resolveFolder follows no link that a sandbox may have planted.
func resolveFolder(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("name a folder")
	}
	dir, err := hostpath.Resolve(dir)
	if _, planted := errors.AsType[*hostpath.LinkError](err); planted {
		return "", fault.Failf("if you mean that place, name it without the link", "%w", err)
	} else if err != nil {
		return "", fault.Failf("create the folder first", "%w", err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", errors.New("it is not a folder")
	}
	if dir == "/" {
		return "", fault.Failf("name a project's folder", "that would open the whole machine to every sandbox")
	}
	return dir, nil
}
