package claims

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func claim(t *testing.T, path string, shared bool) []spec.Claim {
	t.Helper()
	assert.NoError(t, os.MkdirAll(path, 0o700))
	source, err := spec.LocalHost("").Stat(path)
	assert.NoError(t, err)
	return []spec.Claim{{Source: source, Origin: source.Path, Shared: shared}}
}

func holder(t *testing.T) *Holder {
	h := &Holder{}
	t.Cleanup(h.End)
	return h
}

func TestWhichClaimsClash(t *testing.T) {
	for path, overlaps := range map[string]bool{"/a/b": true, "/a": true, "/a/b/c/d": true, "/a/bb": false, "/c": false} {
		for _, shared := range [][2]bool{{false, false}, {false, true}, {true, false}, {true, true}} {
			top, first, second := t.TempDir(), holder(t), holder(t)
			assert.NoError(t, first.Take("the first", claim(t, top+"/a/b", shared[0])))
			clash, clashed := errors.AsType[*Clash](second.Take("the second", claim(t, top+path, shared[1])))
			if clashed != (overlaps && shared != [2]bool{true, true}) || clashed && clash.Holder != "the first" {
				t.Errorf("%s, shared %v: got %v", path, shared, clash)
			}
			first.End()
			assert.NoError(t, second.Take("the second", claim(t, top+path, shared[1])))
		}
	}
}

func TestOneSandboxIsNoRivalOfItsOwn(t *testing.T) {
	top, pod := t.TempDir(), holder(t)
	for _, path := range []string{"/a", "/a", "/a/b", ""} {
		assert.NoError(t, pod.Take("pod", claim(t, top+path, false)))
	}
}

func TestRefusalKeepsEarlierClaimsAndLeavesNoNewOne(t *testing.T) {
	top, pod := t.TempDir(), holder(t)
	assert.NoError(t, holder(t).Take("other", claim(t, top+"/taken", false)))
	assert.NoError(t, pod.Take("pod", claim(t, top+"/own", false)))
	assert.Equal(t, "refused", pod.Take("pod", append(claim(t, top+"/free", false), claim(t, top+"/taken", false)...)) != nil, true)
	assert.NoError(t, holder(t).Take("later", claim(t, top+"/free", false)))
	assert.Equal(t, "refused", holder(t).Take("later", claim(t, top+"/own", false)) != nil, true)
}

func TestClaimHoldsAboveTheOriginOfABindMount(t *testing.T) {
	top := t.TempDir()
	bound := claim(t, top+"/volume/part", false)
	bound[0].Origin = claim(t, top+"/elsewhere", false)[0].Source.Path + "/part"
	assert.NoError(t, holder(t).Take("pod", bound))
	assert.Equal(t, "refused", holder(t).Take("later", claim(t, top+"/elsewhere", false)) != nil, true)
}

func TestOneOfManyAtOnceWins(t *testing.T) {
	top := t.TempDir()
	var all sync.WaitGroup
	var winners atomic.Int32
	for _, path := range []string{"/a", "/a", "/a/b", "/a/b", "/a/b/c", "/a/b/c"} {
		h, asked := holder(t), claim(t, top+path, false)
		all.Go(func() {
			if h.Take("one", asked) == nil {
				winners.Add(1)
			}
		})
	}
	all.Wait()
	assert.Equal(t, "the winners", winners.Load(), 1)
}
