package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/containerd/containerd/api/types"
	"github.com/containerd/containerd/v2/core/mount"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/spec"
)

// workDir holds all that the shim and runsc keep for a container. It is
// private: runsc's state has the environment in it.
func workDir(bundle string) string { return filepath.Join(bundle, spec.WorkDir) }

func rootfsDir(bundle string) string { return filepath.Join(bundle, "rootfs") }

func specPath(bundle string) string { return filepath.Join(bundle, "config.json") }

func readSpec(bundle string) (*specs.Spec, error) {
	f, err := os.Open(specPath(bundle))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, spec.MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > spec.MaxSize {
		return nil, fmt.Errorf("the container's spec is larger than %s; pass large inputs as files or on stdin", units.Size(spec.MaxSize))
	}
	s := &specs.Spec{}
	if err := json.Unmarshal(content, s); err != nil {
		return nil, fmt.Errorf("the container's spec is not valid: %w", err)
	}
	return s, nil
}

// writeHardened replaces the bundle's spec, and writes the files that it mounts.
func writeHardened(bundle string, hardened *spec.Result) error {
	for _, file := range hardened.Files {
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
			return err
		}
		// Chmod too, since containerd's umask may hide it from the sandbox's user.
		if err := errors.Join(os.WriteFile(file.Path, file.Content, 0o644), os.Chmod(file.Path, 0o644)); err != nil {
			return err
		}
	}
	content, err := json.Marshal(hardened.Spec)
	if err != nil {
		return err
	}
	return os.WriteFile(specPath(bundle), content, 0o600)
}

// openBundle makes the work folder and mounts the image. clearBundle undoes it.
func openBundle(bundle string, image []*types.Mount) error {
	if err := os.Mkdir(workDir(bundle), 0o700); err != nil {
		return err
	}
	if len(image) == 0 {
		return nil
	}
	if err := os.MkdirAll(rootfsDir(bundle), 0o711); err != nil {
		return err
	}
	if err := mount.All(mount.FromProto(image), rootfsDir(bundle)); err != nil {
		return fmt.Errorf("mount the image: %w", err)
	}
	return nil
}

func unmountImage(bundle string) error { return mount.UnmountRecursive(rootfsDir(bundle), 0) }

func clearBundle(bundle string) error {
	return errors.Join(unmountImage(bundle), os.RemoveAll(workDir(bundle)))
}
