package shim

import (
	"testing"

	"github.com/bellglass/bellglass/shim/internal/checkpoint"
	"github.com/bellglass/bellglass/shim/internal/mounts"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func TestSavedLayersNeedOnesOfTheirKind(t *testing.T) {
	fits := func(today ...spec.Layer) bool {
		c := &container{hardened: &spec.Result{Layers: spec.Layers{Folders: today}}}
		c.keeping.image = &checkpoint.Image{
			State: checkpoint.State{Layers: []string{"/srv", "/tmp"}},
			Sums:  map[string]checkpoint.Sum{checkpoint.Layers + mounts.FreshUpper("/tmp"): {}},
		}
		return c.checkLayersFit() == nil
	}
	srv, tmp := spec.Layer{Path: "/srv"}, spec.Layer{Path: "/tmp", Fresh: true}
	assert.Equal(t, "with one more", fits(srv, tmp, spec.Layer{Path: "/var"}), true)
	assert.Equal(t, "with one less", fits(srv), false)
	assert.Equal(t, "over the image's files", fits(srv, spec.Layer{Path: "/tmp"}), false)
	assert.Equal(t, "without the image's files", fits(spec.Layer{Path: "/srv", Fresh: true}, tmp), false)
}
