package profiles

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/seccomp"
)

func mustBuiltin(t testing.TB, name string) *Profile {
	t.Helper()
	profile, err := DefaultConfig().Profile(name)
	if err != nil {
		t.Fatal(err)
	}
	return profile
}

func TestBuiltins(t *testing.T) {
	strictLimits := Limits{Memory: 512 * units.MiB, Processes: 128, CPUs: 0.5, OpenFiles: 1024, Timeout: 10 * time.Second}
	strictScratch := Scratch{Tmp: Room{Size: 64 * units.MiB}, Tmpfs: Room{Size: 64 * units.MiB}, Layers: AutoLayers, EmptyDir: 64 * units.MiB}
	for name, want := range map[string]struct {
		limits          Limits
		scratch         Scratch
		ipSockets, exec bool
	}{
		Default: {
			Limits{DefaultMemory: 2 * units.GiB, DefaultProcesses: 1024, OpenFiles: 65536},
			Scratch{Exec: true, Tmp: Room{512 * units.MiB, true}, Home: Room{512 * units.MiB, true}, VarTmp: Room{128 * units.MiB, true}, Shm: Room{64 * units.MiB, true}, Tmpfs: Room{512 * units.MiB, true}, Layers: AutoLayers, EmptyDir: units.GiB},
			true, true,
		},
		Strict:        {strictLimits, strictScratch, false, true},
		SingleProgram: {strictLimits, strictScratch, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustBuiltin(t, name)
			if diff := cmp.Diff(want.limits, got.Limits) + cmp.Diff(want.scratch, got.Scratch) + cmp.Diff(Mounts{}, got.Mounts); diff != "" {
				t.Error(diff)
			}
			if got.Name != name || got.Description == "" {
				t.Errorf("name %q, description %q", got.Name, got.Description)
			}
			for group, wanted := range map[seccomp.Group]bool{
				seccomp.IPSockets: want.ipSockets, seccomp.Exec: want.exec, seccomp.LocalSockets: true, seccomp.Debugging: false,
			} {
				if slices.Contains(got.Syscalls.Groups, group) != wanted {
					t.Errorf("has group %s: want %t", group, wanted)
				}
			}
			if _, err := seccomp.Generate(got.Syscalls, seccomp.NativeArch()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestBuiltinReturnsAFreshCopy(t *testing.T) {
	mustBuiltin(t, Default).Syscalls.Groups[0] = seccomp.Debugging
	if slices.Contains(mustBuiltin(t, Default).Syscalls.Groups, seccomp.Debugging) {
		t.Error("one caller's change reached the next")
	}
}

// BenchmarkSelect is the work that each create does for the deepest built-in.
func BenchmarkSelect(b *testing.B) {
	for b.Loop() {
		profile, err := DefaultConfig().Select(Selection{Requested: SingleProgram})
		if err != nil {
			b.Fatal(err)
		}
		if _, err := seccomp.Generate(profile.Syscalls, seccomp.NativeArch()); err != nil {
			b.Fatal(err)
		}
	}
}
