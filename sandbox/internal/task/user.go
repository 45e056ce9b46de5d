package task

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/mount"
	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
)

const maxAccountFile = 1 << 20

// resolveUser looks USER[:GROUP] up in a snapshot. containerd's client would
// mount it for that, which only root can.
func (c *Client) resolveUser(name string, snapshot []mount.Mount) (specs.User, error) {
	if name == "" {
		return specs.User{}, nil
	}
	passwd, passwdErr := c.readSnapshotFile(snapshot, "/etc/passwd")
	group, groupErr := c.readSnapshotFile(snapshot, "/etc/group")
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

// readSnapshotFile reads a small file from the topmost layer that has it.
func (c *Client) readSnapshotFile(snapshot []mount.Mount, name string) ([]byte, error) {
	for _, layer := range layerFolders(snapshot) {
		// Links resolve inside the layer, which no process can change.
		path, err := securejoin.SecureJoin(c.DaemonPath(layer), name)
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

// layerFolders lists the image's layers, topmost first.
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
	return folders
}
