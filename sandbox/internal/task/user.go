package task

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/mount"
	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
)

const maxAccountFile = 1 << 20

// numbered is a user that needs no lookup.
var numbered = regexp.MustCompile(`^\d+:\d+$`)

func needsLookup(user string) bool { return user != "" && !numbered.MatchString(user) }

// resolveUser looks USER[:GROUP] up in a snapshot. It mounts that, which only
// root can, only where the layers are no folders, as under zfs or btrfs.
func (c *Client) resolveUser(name string, snapshot []mount.Mount) (resolved specs.User, err error) {
	layers := layerFolders(snapshot)
	switch {
	case name == "":
		return specs.User{}, nil
	case layers != nil || numbered.MatchString(name):
		for i, layer := range layers {
			layers[i] = c.DaemonPath(layer)
		}
		return lookUpUser(name, layers)
	}
	if unmounted := mount.WithReadonlyTempMount(context.Background(), snapshot, func(root string) error {
		resolved, err = lookUpUser(name, []string{root})
		return nil
	}); unmounted != nil {
		return specs.User{}, fault.Failf("use sudo, or give numbers with --user, such as 1000:1000",
			"cannot mount this snapshotter's image to look up the user %q: %w", name, unmounted)
	}
	return resolved, err
}

func lookUpUser(name string, layers []string) (specs.User, error) {
	passwd, passwdErr := readLayeredFile(layers, "/etc/passwd")
	group, groupErr := readLayeredFile(layers, "/etc/group")
	found, err := user.GetExecUser(name, &user.ExecUser{}, bytes.NewReader(passwd), bytes.NewReader(group))
	if err != nil {
		if unread := errors.Join(passwdErr, groupErr); errors.Is(unread, fs.ErrPermission) {
			return specs.User{}, fault.Failf("use sudo, or give numbers with --user", "no permission to look up the user %q in the image", name)
		}
		return specs.User{}, fault.Refusef("give numbers with --user, such as 1000:1000", "the image has no user or group %q", name)
	}
	resolved := specs.User{UID: uint32(found.Uid), GID: uint32(found.Gid)}
	for _, gid := range found.Sgids {
		resolved.AdditionalGids = append(resolved.AdditionalGids, uint32(gid))
	}
	return resolved, nil
}

// readLayeredFile reads a small file from the topmost layer that has it.
func readLayeredFile(layers []string, name string) ([]byte, error) {
	for _, layer := range layers {
		// Links resolve inside the layer, which no process can change.
		path, err := securejoin.SecureJoin(layer, name)
		if err != nil {
			return nil, err
		}
		switch info, err := os.Lstat(path); {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular(): // a whiteout, or a trap
			return nil, nil
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(io.LimitReader(file, maxAccountFile))
		return content, errors.Join(err, file.Close())
	}
	return nil, nil
}

// layerFolders lists the image's layers, topmost first, or none unless all are folders.
func layerFolders(snapshot []mount.Mount) []string {
	var folders []string
	for _, m := range snapshot {
		if m.Type == "bind" {
			folders = append(folders, m.Source)
		}
		for _, option := range m.Options {
			if list, found := strings.CutPrefix(option, "lowerdir="); found {
				folders = slices.Concat(folders, strings.Split(list, ":"))
			}
		}
	}
	if slices.ContainsFunc(folders, func(folder string) bool { return !filepath.IsAbs(folder) }) {
		return nil
	}
	return folders
}
