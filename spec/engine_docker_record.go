package spec

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
)

// Docker's spec leaves out much that was asked. These files, in its folder for
// the container, have the rest.
const (
	dockerConfigFile     = "config.v2.json"
	dockerHostConfigFile = "hostconfig.json"
)

type dockerConfig struct {
	Name   string
	Config struct {
		Image        string
		Labels       Labels
		ExposedPorts map[string]struct{}
	}
	NetworkSettings struct{ Networks map[string]struct{} }
	// MountPoints are the caller's and the image's, by their destinations.
	MountPoints map[string]dockerMount
}

type dockerMount struct {
	Type, Name, Driver string
	Spec               struct {
		// Source is empty for a volume that Docker named, and removes with the container.
		Source        string
		VolumeOptions struct{ Subpath string }
	}
}

type dockerHostConfig struct {
	NetworkMode                    string
	PortBindings                   map[string]json.RawMessage
	PublishAllPorts, AutoRemove    bool
	Links, ExtraHosts, VolumesFrom []string
}

// dockerRecord is what Docker has stored of a container.
type dockerRecord struct {
	// data is Docker's data folder, and dir the container's in it. Links are resolved in both.
	data, dir string
	root      HostFile
	config    dockerConfig
	host      dockerHostConfig
	// flaw is why config and host are not whole.
	flaw error
}

// findDocker recognises Docker by what its caller cannot choose: a root three
// levels below a folder of root's, which has a record under the container's ID.
// Pods and nerdctl have their roots in the bundle, and IDs that nobody knows beforehand.
func findDocker(r Request) (*dockerRecord, bool) {
	if r.Spec == nil || !hasOwnRoot(r.Spec) || !isFileName(r.ID) {
		return nil, false
	}
	root, err := r.Host.Stat(r.Spec.Root.Path)
	if err != nil {
		return nil, false
	}
	d := &dockerRecord{root: root, data: filepath.Join(root.Path, "../../..")}
	d.dir = filepath.Join(d.data, "containers", r.ID)
	config := filepath.Join(d.dir, dockerConfigFile)
	for _, path := range []string{filepath.Dir(d.dir), d.dir, config} {
		if file, err := r.Host.Stat(path); err != nil || file.Path != path || file.UID != 0 || file.Mode&0o022 != 0 {
			return nil, false
		}
	}
	d.flaw = errors.Join(readJSON(r.Host, config, &d.config), readJSON(r.Host, filepath.Join(d.dir, dockerHostConfigFile), &d.host))
	return d, true
}

func readJSON[T any](host Host, path string, into *T) error {
	text, err := host.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// Caller is CallerOf, with the names that Docker keeps out of its spec.
func (r Request) Caller() Caller {
	if d, ok := findDocker(r); ok {
		return Caller{Name: strings.TrimPrefix(d.config.Name, "/"), Image: d.config.Config.Image}
	}
	return CallerOf(r.Spec)
}
