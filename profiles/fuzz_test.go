package profiles

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/seccomp"
	"github.com/bellglass/bellglass/test/assert"
)

func wantOneHelpfulLine(t *testing.T, err error) {
	t.Helper()
	if flaw, ok := errors.AsType[*fault.Error](err); !ok || flaw.File == "" || flaw.Hint == "" || strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Errorf("unhelpful error %#v", err)
	}
}

func FuzzProfile(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Add([]byte(header + "[[mounts.allow]]\npath = '/a'\nx = [[1], {y = 2}]"))
	f.Add([]byte("\xff\xfev\x00"))
	f.Add(mustBuiltin(f, Strict).TOML())
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := DefaultConfig().ParseProfile("p.toml", data)
		if err != nil {
			wantOneHelpfulLine(t, err)
			return
		}
		l := p.Limits
		if max(l.Memory, l.DefaultMemory) <= 0 || max(l.Processes, l.DefaultProcesses) <= 0 || l.OpenFiles <= 0 || p.Scratch.Tmp.Size <= 0 || p.Scratch.Tmpfs.Size <= 0 {
			t.Errorf("a limit is missing: %+v", p)
		}
		_, err = seccomp.Generate(p.Syscalls, seccomp.ARM64)
		assert.NoError(t, err)
		if diff := cmp.Diff(p, parse(t, string(p.TOML()))); diff != "" {
			t.Errorf("rendered and read back:\n%s", diff)
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte(everyConfigKey))
	path := filepath.Join(f.TempDir(), "config.toml")
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := parseConfig(path, data)
		if err != nil {
			wantOneHelpfulLine(t, err)
			return
		}
		for _, path := range append(config.AllowedHooks, config.KubeletRoot, config.ProfileDir) {
			if !filepath.IsAbs(path) {
				t.Errorf("relative path %q", path)
			}
		}
	})
}

func FuzzParseSize(f *testing.F) {
	f.Add("1.5 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		size, err := units.ParseSize(text)
		if err != nil {
			return
		}
		if again, err := units.ParseSize(size.String()); size < 0 || size > units.MaxSize || again != size || err != nil {
			t.Errorf("%q is %d, which reads back as %d, %v", text, size, again, err)
		}
	})
}
