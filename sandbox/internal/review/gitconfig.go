package review

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/gitrepo"
)

// holdWhatGitRuns holds back the files that the user's repositories name from
// outside their git folders, such as those of core.hooksPath. They are the ones
// that a live mount keeps read-only.
func (s *scanner) holdWhatGitRuns() error {
	if s.part == nil || len(s.changes) == 0 {
		return nil
	}
	// In lower case, since the host's filesystem may not tell.
	guarded, onTheWay, top := map[string]bool{}, map[string]bool{}, string(s.part.Path)
	for _, dir := range append(s.repositories, ".") {
		places, err := gitrepo.Survey(gitrepo.Local{}, filepath.Join(top, dir))
		if err != nil {
			return fault.Failf("repair the repository", "cannot tell what git would run in %s: %w", filepath.Join(top, dir), err)
		}
		for _, place := range places {
			name, isInside := strings.CutPrefix(place.Path, top+"/")
			if !isInside || path.Base(name) == "HEAD" { // noticeGit judges that one
				continue
			}
			name = strings.ToLower(name)
			for guarded[name] = guarded[name] || place.Kind == gitrepo.ReadOnly; name != "."; name = path.Dir(name) {
				onTheWay[name] = true
			}
		}
	}
	for _, c := range s.changes {
		name := strings.ToLower(c.Path)
		isHeld := onTheWay[name] && c.after.Kind == Link
		for ; name != "." && !isHeld; name = path.Dir(name) {
			isHeld = guarded[name]
		}
		if isHeld && c.Held == "" && c.GitDir == "" {
			c.Held = heldGitRuns
		}
	}
	return nil
}
