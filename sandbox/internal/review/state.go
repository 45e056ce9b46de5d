package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/filetree"
)

const stateFile = "state.json"

// Path may hold any bytes. As text it is quoted where it is no UTF-8.
type Path string

// MarshalText quotes the path if it must.
func (p Path) MarshalText() ([]byte, error) { return []byte(filetree.Argument(string(p))), nil }

// UnmarshalText undoes MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(filetree.PathOf(string(text)))
	return nil
}

// byPath is a map that keeps its keys' bytes in JSON.
type byPath[V comparable] map[string]V

func (m byPath[V]) MarshalJSON() ([]byte, error) {
	quoted := map[string]V{}
	for path, value := range m {
		quoted[filetree.Argument(path)] = value
	}
	return json.Marshal(quoted)
}

func (m byPath[V]) UnmarshalJSON(text []byte) error {
	var quoted map[string]V
	err := json.Unmarshal(text, &quoted)
	for path, value := range quoted {
		m[filetree.PathOf(path)] = value
	}
	return err
}

// state is what has been done with one folder's changes. It is replaced as a whole.
type state struct {
	// Settled holds the sandbox's versions that were applied or discarded.
	Settled byPath[Version] `json:"settled"`
	// Written holds what an apply or an undo left on the host, which is no change of the user's.
	Written byPath[stamp] `json:"written"`
	// Shared holds the user's files that have other names. An apply's links change their stamps.
	Shared byPath[Version] `json:"shared"`
	// Made holds the folders that an apply has made.
	Made byPath[bool] `json:"made"`
	// Staged holds what each of git's indexes had staged when the sandbox got it.
	Staged byPath[string] `json:"staged"`
	// Named holds the versions that an apply has held back, and said so.
	Named byPath[Version] `json:"named"`
	// Shown holds the changes that the user has seen, which are all that there were in ShownScope.
	Shown      byPath[Version] `json:"shown"`
	ShownScope []Path          `json:"shown_scope"`
	// Last is the last apply, unless that was undone.
	Last *journal `json:"last"`
}

func newState() state {
	return state{Settled: byPath[Version]{}, Written: byPath[stamp]{}, Shared: byPath[Version]{}, Made: byPath[bool]{}, Staged: byPath[string]{}, Named: byPath[Version]{}, Shown: byPath[Version]{}}
}

func loadState(dir string) (state, error) {
	s := newState()
	first, _ := os.ReadFile(filepath.Join(dir, stagedFile))
	_ = s.Staged.UnmarshalJSON(first) // see noteStaged
	text, err := os.ReadFile(filepath.Join(dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return s, fault.Failf("copy what you need from "+dir+", and remove the review with 'bellglass rm -f'", "cannot read the review's state: %w", err)
	}
	return s, nil
}

func (s *state) save(dir string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return cmp.Or(renameio.WriteFile(filepath.Join(dir, stateFile), text, 0o600, renameio.WithTempDir(dir)), syncPath(dir))
}

// scope is some paths of a folder, with all below them. "." is the whole.
type scope []Path

var whole = scope{"."}

func within(dir, path string) bool {
	return dir == "." || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

func (s scope) holds(path string) bool {
	for _, dir := range s {
		if within(string(dir), path) {
			return true
		}
	}
	return false
}

// touches is also true of the folders on the way.
func (s scope) touches(path string) bool {
	for _, dir := range s {
		if within(string(dir), path) || within(path, string(dir)) {
			return true
		}
	}
	return false
}
