package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/textfile"
	"github.com/bellglass/bellglass/spec"
)

// readRequest reads a spec, and places it as containerd would: in a bundle
// named after the container.
func readRequest(c *cli.Context, path string) (spec.Request, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
		path = filepath.Join(path, "config.json")
	}
	data, err := readInput(c, path)
	if err != nil {
		return spec.Request{}, err
	}
	bundle, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return spec.Request{}, err
	}
	if path == "-" {
		path = "stdin"
	}
	id, s, err := decodeSpec(path, data)
	if err != nil {
		return spec.Request{}, err
	}
	if spec.RoleOf(s) == spec.Pause {
		id = cmp.Or(id, spec.SandboxID(s))
	}
	return spec.Request{ID: cmp.Or(id, filepath.Base(bundle)), Bundle: bundle, Spec: s, Host: spec.LocalHost(spec.RootPath(bundle, s))}, nil
}

// specFile is a spec, or an engine's description of a container that holds one.
type specFile struct {
	specs.Spec
	ID    string      `json:"ID"`
	Inner *specs.Spec `json:"Spec"`
}

func decodeSpec(name string, data []byte) (id string, s *specs.Spec, err error) {
	const hint = "give a bundle's config.json, or the output of 'nerdctl inspect --mode=native' for one container"
	data = textfile.Normalize(data)
	files := make([]specFile, 1)
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		err = json.Unmarshal(data, &files)
	} else {
		err = json.Unmarshal(data, &files[0])
	}
	if err != nil {
		return "", nil, fault.Failf(hint, "%w", locateJSONError(name, data, err))
	}
	if len(files) != 1 {
		return "", nil, fault.Failf(hint, "%s describes %d containers", name, len(files))
	}
	s = cmp.Or(files[0].Inner, &files[0].Spec)
	if s.Version == "" && s.Process == nil {
		return "", nil, fault.Failf(hint, "%s holds no OCI spec", name)
	}
	return files[0].ID, s, nil
}

func locateJSONError(name string, data []byte, err error) error {
	lineAt := func(offset int64) int {
		return 1 + bytes.Count(data[:min(max(offset-1, 0), int64(len(data)))], []byte("\n"))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: invalid JSON: %w", name, lineAt(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(strings.TrimPrefix(mismatch.Field, "Spec."), "a spec")
		return fmt.Errorf("%s:%d: %s cannot be a JSON %s", name, lineAt(mismatch.Offset), field, mismatch.Value)
	}
	return fmt.Errorf("%s: %w", name, err)
}
