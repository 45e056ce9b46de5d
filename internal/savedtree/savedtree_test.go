package savedtree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/test/assert"
)

func TestMain(m *testing.M) {
	unix.Umask(0)
	os.Exit(m.Run())
}

// viewAfter has scratch at /s, in which script has run.
func viewAfter(t *testing.T, script string) View {
	t.Helper()
	view := View{Root: filepath.Join(t.TempDir(), "root"), Mounts: map[string]bool{"/s": true}}
	t.Cleanup(func() { _ = hostpath.RemoveAll(view.Root) })
	assert.NoError(t, os.MkdirAll(view.Root+"/s", 0o755))
	in(t, view, script)
	return view
}

func in(t *testing.T, view View, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = view.Root + "/s"
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

const listing = `find . -printf '%p %y %m %T@ %l\n' | sort; find . -type f -printf '%p %n ' -exec cksum {} \; | sort`

func saved(view View, folder Folder) ([]byte, error) {
	var plan, stream bytes.Buffer
	if err := Plan(&plan, []Folder{folder}); err != nil {
		return nil, err
	}
	err := Save(&stream, &plan, view)
	return stream.Bytes(), err
}

func mustSave(t *testing.T, view View) []byte {
	t.Helper()
	stream, err := saved(view, Folder{Path: "/s"})
	assert.NoError(t, err)
	return stream
}

const litter = `mkdir -p a/b empty; echo text >a/b/file; ln a/b/file hard; ln -s /etc/passwd out; mkfifo pipe; : >none
	truncate -s 9M holes; echo x | dd of=holes bs=1M seek=4 conv=notrunc status=none; seq 100000 >long
	touch -d '1960-01-02 03:04:05.678' long; chmod 4751 long; chmod 555 a/b; chmod 1777 empty; echo >"$(printf 'x\n\377')"`

func TestRestoreReplacesWhateverIsThere(t *testing.T) {
	source := viewAfter(t, litter)
	stream := mustSave(t, source)
	for name, before := range map[string]string{
		"nothing":      "",
		"the same":     litter,
		"other kinds":  "mkdir -p long/x hard out extra/y; ln -s ../outside a; echo >empty; ln -s ../outside/file none",
		"other bytes":  "seq 100000 | sed s/99999/55555/ >long; head -c 9M /dev/zero | tr '\\0' y >holes",
		"a linked one": "seq 100000 | sed s/99999/55555/ >long; ln long ../outside/long; mv ../outside/long ../twin",
	} {
		t.Run(name, func(t *testing.T) {
			target := viewAfter(t, "mkdir ../outside; "+before)
			assert.NoError(t, Restore(bytes.NewReader(stream), target))
			assert.Equal(t, "the tree", in(t, target, listing), in(t, source, listing))
			assert.Equal(t, "what lies outside", in(t, target, "ls ../outside; ! grep -s 99999 ../twin"), "")
		})
	}
}

func TestHolesAndUnchangedFilesTakeNoRoom(t *testing.T) {
	stream := mustSave(t, viewAfter(t, litter))
	assert.Equal(t, "the stream is short", len(stream) < 1<<20, true)
	target := viewAfter(t, "seq 100000 >long; ln long ../twin")
	assert.NoError(t, Restore(bytes.NewReader(stream), target))
	in(t, target, "test long -ef ../twin; test $(du -k holes | cut -f1) -lt 1000")
}

func TestAttributesTravel(t *testing.T) {
	source, target := viewAfter(t, "echo >file"), viewAfter(t, "")
	assert.NoError(t, unix.Setxattr(source.Root+"/s/file", "user.note", []byte("kept"), 0))
	in(t, source, "chmod 400 file")
	assert.NoError(t, Restore(bytes.NewReader(mustSave(t, source)), target))
	value := make([]byte, 4)
	_, err := unix.Getxattr(target.Root+"/s/file", "user.note", value)
	assert.NoError(t, err)
	assert.Equal(t, "the attribute", string(value), "kept")
}

func TestOnlyChangesToTheImageAreSaved(t *testing.T) {
	const image = "mkdir -p kept lib/old; echo image | tee kept/same kept/edited gone lib/old/file >/dev/null; touch -d 2001-01-01 kept/same"
	source := viewAfter(t, image+"; echo new >kept/edited; rm -r gone lib; mkdir lib; echo new >lib/file")
	upper := viewAfter(t, "mkdir kept lib; touch kept/edited gone lib/file")
	assert.NoError(t, unix.Setxattr(upper.Root+"/s/lib", UserMarks+"opaque", []byte("y"), 0))
	stream, err := saved(source, Folder{Path: "/s", Upper: upper.Root, Marks: UserMarks})
	assert.NoError(t, err)
	assert.Equal(t, "the image's content is in the stream", bytes.Contains(stream, []byte("image")), false)
	target := viewAfter(t, image)
	assert.NoError(t, Restore(bytes.NewReader(stream), target))
	assert.Equal(t, "the tree", in(t, target, listing), in(t, source, listing))
}

func TestAPlanFollowsNoLink(t *testing.T) {
	upper := viewAfter(t, "mkdir -p real/in; touch real/in/unseen; ln -s real link; ln -s real/in last")
	for place, seen := range map[string]bool{"/s/real/in": true, "/s/link/in": false, "/s/last": false} {
		var plan bytes.Buffer
		assert.NoError(t, Plan(&plan, []Folder{{Path: place, Upper: upper.Root, Marks: UserMarks}}))
		assert.Equal(t, "the file is named through "+place, bytes.Contains(plan.Bytes(), []byte("unseen")), seen)
	}
}

func TestMountsAreLeftAlone(t *testing.T) {
	source := viewAfter(t, "mkdir theirs ours; echo secret >theirs/file; echo saved >ours/file")
	source.Mounts["/s/theirs"] = false
	stream := mustSave(t, source)
	assert.Equal(t, "a mount's content is in the stream", bytes.Contains(stream, []byte("secret")), false)

	target := viewAfter(t, "mkdir -p ours way/in; echo host | tee ours/file way/in/file way/other")
	target.Mounts["/s/ours"], target.Mounts["/s/way/in"] = false, false
	assert.NoError(t, Restore(bytes.NewReader(stream), target))
	assert.Equal(t, "the files", in(t, target, "grep -r . | sort"), "ours/file:host\nway/in/file:host\n")

	delete(target.Mounts, "/s")
	assert.Equal(t, "a folder that is no scratch is refused", errors.Is(Restore(bytes.NewReader(stream), target), ErrReadOnly), true)
}

func TestSharedMemoryIsNotDroppedInSilence(t *testing.T) {
	view := viewAfter(t, "mkdir -p ../dev/shm; touch ../dev/shm/file")
	view.Mounts["/dev"], view.Mounts["/dev/shm"] = false, true
	stream, err := saved(view, Folder{Path: "/dev/shm"})
	assert.NoError(t, errors.Join(err, Restore(bytes.NewReader(stream), view)))
	delete(view.Mounts, "/dev/shm")
	assert.Equal(t, "it is refused", errors.Is(Restore(bytes.NewReader(stream), view), ErrReadOnly), true)
}

func TestDepthIsBounded(t *testing.T) {
	source := viewAfter(t, "mkdir -p "+strings.Repeat("d/", MaxDepth))
	assert.NoError(t, Restore(bytes.NewReader(mustSave(t, source)), viewAfter(t, "")))
	in(t, source, "mkdir "+strings.Repeat("d/", MaxDepth+1))
	_, err := saved(source, Folder{Path: "/s"})
	assert.Contains(t, fmt.Sprint(err), "at /s/d/d/", "nest more than 1000 deep")
}

func TestNamesThatLeadAwayAreRefused(t *testing.T) {
	for _, name := range []string{"..", ".", "", "../outside", "a\x00"} {
		var stream bytes.Buffer
		e := newEncoder(&stream)
		e.entry(entry{kind: kindFolder, name: "/s", mode: 0o755})
		e.entry(entry{kind: kindGone, name: name})
		e.end()
		e.end()
		assert.NoError(t, e.out.Flush())
		_, err := Check(bytes.NewReader(stream.Bytes()))
		assert.Equal(t, "the check of "+name, err, ErrMalformed)
		assert.Equal(t, "the restore of "+name, Restore(&stream, viewAfter(t, "")), ErrMalformed)
	}
}

func TestDamageIsNoticedOrStaysInScratch(t *testing.T) {
	stream := mustSave(t, viewAfter(t, "mkdir a; echo text >a/file; ln a/file b; ln -s ../outside c"))
	for length := range stream {
		_, err := Check(bytes.NewReader(stream[:length]))
		assert.Equal(t, fmt.Sprint("the error for a cut at ", length), err, ErrCut)
	}
	random, target := rand.New(rand.NewPCG(1, 1)), viewAfter(t, "mkdir ../outside")
	for range 500 {
		damaged := bytes.Clone(stream)
		damaged[random.IntN(len(damaged))] = byte(random.UintN(256))
		_, unchecked := Check(bytes.NewReader(damaged))
		if err := Restore(bytes.NewReader(damaged), target); unchecked != nil && err == nil {
			t.Fatalf("%q was restored, though: %v", damaged, unchecked)
		}
	}
	left, err := fs.Glob(os.DirFS(target.Root), "[^s]*/*")
	assert.NoError(t, err)
	assert.Equal(t, "what lies outside", len(left), 0)
}

func TestViewOf(t *testing.T) {
	view := ViewOf("1 0 0:1 / / ro - 9p none ro\n2 1 0:2 / /a\\040b\\134 rw - tmpfs none rw\n", []string{`/a b\`, "/absent"})
	assert.Equal(t, "the mounts", fmt.Sprint(view.Mounts), `map[/:false /a b\:true]`)
}
