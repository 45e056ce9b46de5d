package profiles

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bellglass/bellglass/internal/units"
)

func TestLayersAndWritableFolders(t *testing.T) {
	for text, want := range map[string]struct {
		layered  bool
		writable []string
	}{
		"":                           {layered: true},
		"[scratch]\nlayers = 'None'": {},
		"[scratch]\nexec = false":    {},
		"extends = 'strict'":         {},
		"extends = 'single-program'": {},
		"extends = 'strict'\nscratch.layers = '8m'":              {layered: true},
		"[scratch]\nwritable = ['/a/', '/b', '/a']\ndisk = '1g'": {true, []string{"/a", "/b"}},
		"[scratch]\nwritable = ['/a']\nlayers = 'none'":          {false, []string{"/a"}},
	} {
		p, err := DefaultConfig().ParseProfile("p.toml", []byte("version = 1\n"+text))
		if err != nil || p.Scratch.Layered() != want.layered || !slices.Equal(p.Scratch.Writable, want.writable) {
			t.Fatalf("%q gave %+v, %v", text, p, err)
		}
		again, err := DefaultConfig().ParseProfile("p.toml", p.TOML())
		if err != nil || !cmp.Equal(again.Scratch, p.Scratch) {
			t.Errorf("%q, written out, gave %+v, %v", text, again, err)
		}
	}
}

func TestOnlyAutoRoomGrows(t *testing.T) {
	for memory, want := range map[units.Size]units.Size{units.GiB: 768 * units.MiB, 3 * units.GiB: 1152 * units.MiB, 1 << 62: 384 * units.TiB} {
		if got := AutoLayers.For(memory); got != want {
			t.Errorf("under %s: got %s, want %s", memory, got, want)
		}
		if got := (Room{Size: units.MiB}).For(memory); got != units.MiB {
			t.Errorf("under %s, 1MiB became %s", memory, got)
		}
	}
}
