package sandbox

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMountFollowsNoLinkThatIsSwappedIn(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	out, link, private := filepath.Join(dir, "out"), filepath.Join(dir, "link"), filepath.Join(dir, "private")
	must(os.Mkdir(out, 0o700))
	must(os.Mkdir(private, 0o700))
	must(os.Symlink(private, link))
	if os.Geteuid() == 0 {
		must(os.Lchown(link, 1000, 1000))
	}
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
