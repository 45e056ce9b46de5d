package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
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
		return nil, fault.Failf("pass large inputs as files or on stdin", "the container's spec is larger than %s", units.Size(spec.MaxSize))
	}
	s := &specs.Spec{}
	if err := json.Unmarshal(content, s); err != nil {
		return nil, fmt.Errorf("the container's spec is not valid: %w", err)
	}
	return s, nil
}

func writeSpec(bundle string, hardened *specs.Spec) error {
	content, err := json.Marshal(hardened)
	if err != nil {
		return err
	}
	return os.WriteFile(specPath(bundle), content, 0o600)
}

// writeFiles writes the files that the spec mounts.
func (c *container) writeFiles(context.Context) error {
	for i, file := range c.hardened.Files {
		if granted := c.hardened.Egress; granted != nil && slices.Contains(granted.TrustFiles, i) {
			file.Content = slices.Concat(file.Content, []byte("\n"), c.sandbox.egress.gateway.Authority)
		}
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
			return err
		}
		// Chmod too, since containerd's umask may hide it from the sandbox's user.
		if err := errors.Join(os.WriteFile(file.Path, file.Content, 0o644), os.Chmod(file.Path, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// openBundle makes the work folder and mounts the image.
func (c *container) openBundle() error {
	bundle := c.bundle
	if err := os.Mkdir(workDir(bundle), 0o700); err != nil {
		return err
	}
	c.undo.arm(func() error { return clearBundle(bundle) })
	if len(c.rootMounts) == 0 {
		return nil
	}
	if err := os.MkdirAll(rootfsDir(bundle), 0o711); err != nil {
		return err
	}
	if err := mount.All(c.rootMounts, rootfsDir(bundle)); err != nil {
		return fmt.Errorf("mount the image: %w", err)
	}
	return nil
}

func unmountImage(bundle string) error { return mount.UnmountRecursive(rootfsDir(bundle), 0) }

func clearBundle(bundle string) error {
	return errors.Join(unmountImage(bundle), os.RemoveAll(workDir(bundle)))
}
