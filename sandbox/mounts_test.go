package sandbox

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

func TestMountFollowsNoLinkThatIsSwappedIn(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	assert.NoError(t, err)
	out, link, private := filepath.Join(dir, "out"), filepath.Join(dir, "link"), filepath.Join(dir, "private")
	assert.NoError(t, os.Mkdir(out, 0o700))
	assert.NoError(t, os.Mkdir(private, 0o700))
	assert.NoError(t, os.Symlink(private, link))
	assert.NoError(t, os.Chmod(dir, 0o777)) // or under root the link would count
	var workload sync.WaitGroup
	t.Cleanup(workload.Wait)
	workload.Go(func() {
		for t.Context().Err() == nil {
			if err := unix.Renameat2(unix.AT_FDCWD, out, unix.AT_FDCWD, link, unix.RENAME_EXCHANGE); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for accepted, refused := 0, 0; (accepted < 2000 || refused < 2000) && !t.Failed(); {
		switch _, allowed, err := binds([]Mount{{Source: out, Target: "/out"}}); {
		case err != nil:
			refused++
		case allowed[0].Path == private:
			t.Fatal("the link's target was allowed")
		default:
			accepted++
		}
	}
}
