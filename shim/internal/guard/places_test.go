package guard

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

func TestPlaces(t *testing.T) {
	live := spec.Live{Places: []spec.Place{
		{Path: "/w", Kind: spec.Writable}, {Path: "/w/.git", Kind: spec.GitStore}, {Path: "/w/.git/hooks", Kind: spec.ReadOnly},
		{Path: "/w/.git/hooks", Kind: spec.GitStore}, {Path: "/w/.git/modules", Kind: spec.ReadOnly}, {Path: "/w/.git/modules/a", Kind: spec.GitStore},
		{Path: "/w/app/.env", Kind: spec.Hidden}, {Path: "/w/.git/hooks/way", Kind: spec.Waypoint}, {Path: "/w/way", Kind: spec.Waypoint},
		{Path: "/w/.git/config", Kind: spec.ReadOnly}, {Path: "/w/cl\u00e9", Kind: spec.Hidden},
	}}
	p := newPlaces(live)
	live.FoldsCase = true
	folding := newPlaces(live)
	for what, c := range map[string]struct{ got, want error }{
		"a file":                   {p.mayWrite("/w/.git/hooksmith"), nil},
		"a hook":                   {p.mayWrite("/w/.git/hooks/way/x"), unix.EROFS},
		"a known submodule":        {p.mayWrite("/w/.git/modules/a/index"), nil},
		"a new submodule":          {p.mayWrite("/w/.git/modules/b"), unix.EROFS},
		"another case":             {p.mayWrite("/w/.GIT/Hooks"), nil},
		"another case, folded":     {folding.mayWrite("/w/.GIT/Hoo\u212as\u200c"), unix.EROFS},
		"a ligature, folded":       {folding.mayMove("/w/.git/x", "/w/.git/con\ufb01g"), unix.EROFS},
		"an accent, folded":        {folding.mayRead("/w/CLE\u0301"), unix.EACCES},
		"reading a hook":           {p.mayRead("/w/.git/hooks/x"), nil},
		"reading what is hidden":   {p.mayRead("/w/app/.env"), unix.EACCES},
		"a link":                   {p.maySymlink("/w/app/link"), nil},
		"a link in a git folder":   {p.maySymlink("/w/.git/ORIG_HEAD"), unix.EROFS},
		"a link for a waypoint":    {p.maySymlink("/w/way"), unix.EROFS},
		"a move":                   {p.mayMove("/w/.git/index.lock", "/w/.git/index"), nil},
		"a move of a parent":       {p.mayMove("/w/app", "/w/other"), unix.EBUSY},
		"a move onto a parent":     {p.mayMove("/w/other", "/w/app"), unix.EBUSY},
		"a move into a git folder": {p.mayMove("/w/link", "/w/.git/ORIG_HEAD"), unix.EXDEV},
		"a second name for a hook": {p.mayMove("/w/.git/hooks/x", "/w/x"), unix.EROFS},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", what, c.got, c.want)
		}
	}
}
