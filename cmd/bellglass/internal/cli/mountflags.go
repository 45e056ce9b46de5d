package cli

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/sandbox"
)

// each reads a repeated flag whose values have the given form.
func each[T any](f *flagReader, name, form string, parse func(string) (T, error)) (all []T) {
	for _, text := range f.StringSlice(name) {
		value, err := parse(text)
		if err != nil {
			f.fail("--%s takes %s, not %q", name, form, text)
		}
		all = append(all, value)
	}
	return all
}

// parseMount reads SOURCE[:TARGET][:ro|:rw].
func parseMount(text string) (sandbox.Mount, error) {
	var m sandbox.Mount
	parts := strings.Split(text, ":")
	if access := strings.ToLower(parts[len(parts)-1]); len(parts) > 1 && (access == "ro" || access == "rw") {
		m.Writable, parts = access == "rw", parts[:len(parts)-1]
	}
	if len(parts) > 2 || parts[0] == "" || strings.HasPrefix(text, "type=") {
		return m, errors.ErrUnsupported
	}
	var err error
	if m.Source, m.Target = parts[0], parts[len(parts)-1]; len(parts) == 1 {
		m.Target, err = filepath.Abs(m.Source)
	}
	return m, err
}

// parseVolume reads NAME:TARGET[:OPTION,...].
func parseVolume(text string) (v sandbox.Volume, err error) {
	name, rest, _ := strings.Cut(text, ":")
	target, options, _ := strings.Cut(rest, ":")
	if v.Name, v.Target = name, target; target == "" || strings.Contains(name, "/") || strings.HasPrefix(name, ".") {
		return v, errors.ErrUnsupported
	}
	for _, option := range mountOptions(options) {
		switch option {
		case "ro", "rw":
			v.ReadOnly = option == "ro"
		case "nocopy":
			v.NoCopy = true
		default:
			return v, errors.ErrUnsupported
		}
	}
	return v, nil
}

// parseTmpfs reads PATH[:OPTION,...].
func parseTmpfs(text string) (sandbox.Tmpfs, error) {
	target, options, _ := strings.Cut(text, ":")
	t := sandbox.Tmpfs{Target: target}
	for _, option := range mountOptions(options) {
		switch name, value, _ := strings.Cut(option, "="); {
		case name == "size":
			size, err := units.ParseSize(value)
			if t.Size = int64(size); err != nil || size == 0 {
				return t, errors.ErrUnsupported
			}
		case name == "mode":
			mode, err := strconv.ParseUint(value, 8, 10) // no setuid or setgid bit
			if t.Mode = fs.FileMode(mode).Perm(); err != nil || mode == 0 {
				return t, errors.ErrUnsupported
			} else if mode&syscall.S_ISVTX != 0 {
				t.Mode |= fs.ModeSticky
			}
		case option == "noexec" || option == "exec":
			t.NoExec = option == "noexec"
		case option != "rw" && option != "nosuid" && option != "nodev": // these always hold
			return t, errors.ErrUnsupported
		}
	}
	return t, nil
}

func mountOptions(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ':' || r == ' ' })
}
