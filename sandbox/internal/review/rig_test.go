package review

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/test/assert"
)

// TestMain fixes the seed. To search further:
//
//	go test ./sandbox/internal/review -rapid.seed=0 -rapid.checks=5000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	unix.Umask(0o022)
	os.Exit(m.Run())
}

type testingT interface {
	assert.T
	Cleanup(func())
}

// rig is a host folder and its review. A test writes the upper folder as an overlay would.
type rig struct {
	t                testingT
	dir, host, upper string
	store            Store
}

func newRig(t testingT) *rig {
	dir, err := os.MkdirTemp("", "review")
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, hostpath.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	assert.NoError(t, err)
	r := &rig{t: t, dir: dir, host: dir + "/host", store: Store(dir + "/store")}
	r.upper = filepath.Join(r.store.Overlay("task", 0), aside.Upper)
	assert.NoError(t, os.Mkdir(r.host, 0o755))
	return r
}

// start begins the review, and returns once the kernel's clock for files has passed that moment.
func (r *rig) start() *rig {
	review, err := r.store.Create(Record{Name: "task", Size: 1 << 30, Folders: []Folder{{Path: Path(r.host)}}})
	assert.NoError(r.t, err)
	assert.NoError(r.t, review.Close())
	assert.NoError(r.t, os.Mkdir(r.upper, 0o755))
	assert.NoError(r.t, os.Mkdir(filepath.Join(r.upper, "..", aside.Notes), 0o700))
	r.asShim(func(s *aside.Surveyor) error { return s.List(time.Minute) })
	awaitClock(r.t, review.Started)
	return r
}

func awaitClock(t assert.T, moment time.Time) {
	for now := (unix.Timespec{}); now.Nano() <= moment.UnixNano(); time.Sleep(time.Millisecond) {
		assert.NoError(t, unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now))
	}
}

func (r *rig) survey() {
	r.asShim(func(s *aside.Surveyor) error {
		_, err := s.Survey(1 << 40)
		return err
	})
}

func (r *rig) asShim(do func(*aside.Surveyor) error) {
	lower, err := os.Open(r.host)
	assert.NoError(r.t, err)
	defer func() { _ = lower.Close() }()
	assert.NoError(r.t, do(&aside.Surveyor{Store: filepath.Dir(r.upper), Lower: lower}))
}

func (r *rig) sh(dir, script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", "gone() { for name; do mknod \"$name\" c 0 0; done; }\n"+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CEILING_DIRECTORIES="+r.dir,
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// user works in the host's folder, at a later tick of the clock than all before.
func (r *rig) user(script string) string {
	r.t.Helper()
	awaitClock(r.t, time.Now())
	return r.sh(r.host, script)
}

// sandbox writes the upper folder. "gone NAME" records a removal.
func (r *rig) sandbox(script string) {
	r.t.Helper()
	r.sh(r.upper, script)
	r.survey()
}

func (r *rig) call(do func(*Review) (Report, error)) (Report, error) {
	review, err := r.store.Open("task")
	assert.NoError(r.t, err)
	defer func() { assert.NoError(r.t, review.Close()) }()
	return do(review)
}

var ctx = context.Background()

func (r *rig) diff(options DiffOptions) Report {
	r.t.Helper()
	report, err := r.call(func(review *Review) (Report, error) { return review.Diff(ctx, options) })
	assert.NoError(r.t, err)
	return report
}

func (r *rig) tryApply(paths ...string) (Report, error) {
	return r.call(func(review *Review) (Report, error) { return review.Apply(ctx, ApplyOptions{Paths: paths}) })
}

func (r *rig) tryUndo() (Report, error) {
	return r.call(func(review *Review) (Report, error) { return review.Undo(ctx) })
}

func (r *rig) apply(paths ...string) Report {
	r.t.Helper()
	report, err := r.tryApply(paths...)
	assert.NoError(r.t, err)
	return report
}

func (r *rig) undo() {
	r.t.Helper()
	_, err := r.tryUndo()
	assert.NoError(r.t, err)
}

func (r *rig) isPending() (pending bool) {
	_, err := r.call(func(review *Review) (_ Report, err error) {
		pending, err = review.IsPending(ctx)
		return Report{}, err
	})
	assert.NoError(r.t, err)
	return pending
}

// killedAfter stops do after that many writes, with no cleaning up, and reports whether it got so far.
func killedAfter(writes int, do func()) (killed bool) {
	type kill struct{}
	afterWrite = func() {
		if writes--; writes < 0 {
			panic(kill{})
		}
	}
	defer func() {
		afterWrite = func() {}
		if cause := recover(); cause == (kill{}) {
			killed = true
		} else if cause != nil {
			panic(cause)
		}
	}()
	do()
	return false
}

// snapshot describes each path of a tree.
type snapshot map[string]string

func snap(t assert.T, dir string) snapshot {
	all := snapshot{}
	assert.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		var content []byte
		switch name := strings.TrimPrefix(path, dir+"/"); {
		case err != nil || path == dir:
		case info.Mode()&fs.ModeSymlink != 0:
			all[name], err = os.Readlink(path)
			all[name] = "link " + all[name]
		case info.IsDir():
			all[name] = fmt.Sprintf("folder %o", info.Mode().Perm())
		default:
			content, err = os.ReadFile(path)
			all[name] = fmt.Sprintf("file %o %q", info.Mode()&^fs.ModeType, content)
		}
		return err
	}))
	return all
}

func (r *rig) wantHost(when string, want snapshot) {
	r.t.Helper()
	if diff := cmp.Diff(want, snap(r.t, r.host)); diff != "" {
		r.t.Fatalf("the folder %s (-want +got):\n%s", when, diff)
	}
}

func pathsOf(all []Reasoned) string {
	var paths []string
	for _, each := range all {
		paths = append(paths, each.Path)
	}
	return strings.Join(paths, " ")
}

func changedIn(report Report) string {
	var paths []string
	for _, each := range report.Changes {
		paths = append(paths, each.Path)
	}
	return strings.Join(paths, " ")
}
