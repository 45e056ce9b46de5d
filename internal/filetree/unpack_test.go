package filetree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

var end = entry{kind: kindEnd}

func fileEntry(name string) entry         { return entry{kind: kindFile, name: name, mode: 0o644} }
func folderEntry(name string) entry       { return entry{kind: kindFolder, name: name, mode: 0o755} }
func linkEntry(name, target string) entry { return entry{kind: kindLink, name: name, text: target} }

// streamOf is what a workload may send. Each file holds "new".
func streamOf(entries ...entry) *bytes.Buffer {
	var stream bytes.Buffer
	p := newPacker(&stream)
	for _, it := range entries {
		if p.entry(it); it.kind == kindFile {
			p.text("new")
			p.endFile(nil)
		}
	}
	_ = p.out.Flush() // a buffer takes all
	return &stream
}

func write(t assert.T, path, content string) {
	t.Helper()
	assert.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)))
}

func read(t assert.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.NoError(t, err)
	return string(content)
}

func omitted(report Report) string {
	var paths []string
	for _, omission := range report.Omissions {
		paths = append(paths, omission.Path)
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

func TestBadStreamWritesNothing(t *testing.T) {
	top := folderEntry("")
	whole := streamOf(top, fileEntry("kept")).Bytes()
	for name, c := range map[string]struct {
		stream io.Reader
		want   string
	}{
		"upwards":        {streamOf(top, fileEntry("../kept"), end), "out of place"},
		"a folder above": {streamOf(top, folderEntry(".."), fileEntry("kept"), end, end), "out of place"},
		"absolute":       {streamOf(top, fileEntry("/kept"), end), "out of place"},
		"a second top":   {streamOf(top, fileEntry("."), end), "out of place"},
		"below a link":   {streamOf(top, linkEntry("up", ".."), folderEntry("up"), fileEntry("kept"), end, end), "out of place"},
		"too large":      {streamOf(top, entry{kind: kindFile, name: "kept", size: MaxBytes + 1}, end), "at most 4 GiB"},
		"setuid":         {streamOf(top, entry{kind: kindFile, name: "kept", mode: 0o4755}, end), "format"},
		"a link on top":  {streamOf(linkEntry("", "kept")), "it is a link"},
		"another format": {strings.NewReader(strings.Repeat("tar", 200)), "format"},
		"cut in a file":  {bytes.NewReader(whole[:len(whole)-3]), "tree/kept"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir+"/kept", "old")
			write(t, dir+"/tree/kept", "old")
			_, err := Unpack(t.Context(), c.stream, Destination{Path: dir, Name: "tree"})
			assert.Contains(t, fmt.Sprint(err), c.want)
			assert.Equal(t, "the content", read(t, dir+"/kept")+read(t, dir+"/tree/kept"), "oldold")
			if entries, err := os.ReadDir(dir + "/tree"); len(entries) != 1 {
				t.Errorf("the tree holds %v (%v)", entries, err)
			}
		})
	}
}

// meanwhile is a point in a stream at which a workload acts.
type meanwhile func()

func (do meanwhile) Read([]byte) (int, error) {
	do()
	return 0, io.EOF
}

func TestFolderSwappedForALinkLeadsNowhere(t *testing.T) {
	for swapped, target := range map[string]string{"tree": "beside", "tree/sub": "../beside"} {
		stream := streamOf(folderEntry(""), folderEntry("sub"), fileEntry("file"), linkEntry("link", "."), end, end)
		folders := stream.Next(streamOf(folderEntry(""), folderEntry("sub")).Len())
		dir := t.TempDir()
		assert.NoError(t, os.MkdirAll(filepath.Join(dir, "beside/sub"), 0o700))
		report, _ := Unpack(t.Context(), io.MultiReader(bytes.NewReader(folders), meanwhile(func() {
			assert.NoError(t, os.RemoveAll(filepath.Join(dir, swapped)))
			assert.NoError(t, os.Symlink(target, filepath.Join(dir, swapped)))
		}), stream), Destination{Path: dir, Name: "tree"})
		assert.Contains(t, omitted(report), "tree/sub/file", "tree/sub/link")
		if written, _ := filepath.Glob(dir + "/beside/*/*"); len(written) > 0 || os.Remove(dir+"/beside/sub") != nil || os.Remove(dir+"/beside") != nil {
			t.Errorf("%s: the link was followed", swapped)
		}
	}
}

func TestOnlyLinksThatStayInsideComeOut(t *testing.T) {
	inside := []entry{
		linkEntry("a", "sub/../file"), linkEntry("b", "c"), linkEntry("c", "sub/up/a"), linkEntry("dangling", "sub/not/yet"), linkEntry("self", "."),
	}
	outside := []entry{
		linkEntry("above", ".."), linkEntry("absolute", "/etc"), linkEntry("back-in", "../tree/file"), linkEntry("chained", "above"),
		linkEntry("climbs", "sub/up/.."), linkEntry("loop", "loop"), linkEntry("through-missing", "later/../file"),
		linkEntry("through-old", "old-link/passwd"), linkEntry("to-old", "secret"),
	}
	entries := slices.Concat([]entry{folderEntry("")}, inside, outside, []entry{fileEntry("file"), folderEntry("sub"), linkEntry("up", ".."), end, end})
	var want []string
	for _, link := range outside {
		want = append(want, link.name)
	}
	for inSandbox, want := range map[bool]string{false: strings.Join(want, " "), true: ""} {
		dir := t.TempDir()
		write(t, dir+"/secret", "mine")
		assert.NoError(t, os.Symlink("/etc", dir+"/old-link"))
		// No new link may end at the top, which is older than the copy.
		assert.NoError(t, errors.Join(os.Symlink(".", dir+"/self"), os.Mkdir(dir+"/sub", 0o755), os.Symlink("..", dir+"/sub/up")))
		for range 2 {
			report, err := Unpack(t.Context(), streamOf(entries...), Destination{Path: dir, Name: ".", InSandbox: inSandbox})
			assert.NoError(t, err)
			assert.Equal(t, "what is omitted", omitted(report), want)
			assert.Equal(t, "the failure", report.Failure, Omission{})
			assert.Equal(t, "the end of a chain", read(t, dir+"/b"), "new")
			_, err = os.Lstat(dir + "/to-old")
			assert.Equal(t, "a link to an older file was made", err == nil, inSandbox)
		}
	}
}

func TestReplacedFileKeepsItsAccess(t *testing.T) {
	// The owner, uid 7, the owning group, the mask and the others.
	const acl = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x06\x00\x07\x00\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x06\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	dir := t.TempDir()
	for name, mode := range map[string]uint32{"private": 0o600, "script": 0o750, "setuid": 0o4755, "listed": 0o660} {
		path := filepath.Join(dir, name)
		write(t, path, "old")
		assert.NoError(t, unix.Chmod(path, mode))
		if name == "listed" {
			assert.NoError(t, unix.Setxattr(path, "system.posix_acl_access", []byte(acl), 0))
		}
		_, err := Unpack(t.Context(), streamOf(fileEntry("")), Destination{Path: path, Name: "other"})
		var stat unix.Stat_t
		assert.NoError(t, errors.Join(err, unix.Stat(path, &stat)))
		assert.Equal(t, name, fmt.Sprintf("%s %o", read(t, path), stat.Mode&0o7777), fmt.Sprintf("new %o", mode&0o777))
		size, _ := unix.Getxattr(path, "system.posix_acl_access", nil)
		assert.Equal(t, name+" has its ACL", size == len(acl), name == "listed")
	}
}

func TestEveryOmissionIsCounted(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/blocked", "a file")
	entries := []entry{folderEntry("")}
	for i := range 150 {
		entries = append(entries, entry{kind: kindOmitted, name: fmt.Sprint(i), text: errSpecial.Error()})
	}
	entries = append(entries, folderEntry("blocked"), fileEntry("below"), linkEntry("link", "."), end, fileEntry("after"), end)
	report, err := Unpack(t.Context(), streamOf(entries...), Destination{Path: dir, Name: "."})
	assert.NoError(t, err)
	var sent bytes.Buffer
	assert.NoError(t, report.Send(&sent))
	report, err = ReceiveReport(&sent)
	assert.NoError(t, err)
	assert.Equal(t, "the count", report.Omitted, 153)
	assert.Equal(t, "the names", len(report.Omissions), maxListed)
	assert.Equal(t, "the failure", report.Failure, Omission{"blocked", "not a directory"})
	assert.Equal(t, "the next file", read(t, dir+"/after"), "new")
}

func TestOnlyAbandonedDraftsAreSwept(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/"+draftPrefix+"killed", "half")
	stream := streamOf(fileEntry(""))
	begun := stream.Next(stream.Len() - 2)
	_, err := Unpack(t.Context(), io.MultiReader(bytes.NewReader(begun), meanwhile(func() {
		_, err := Unpack(t.Context(), streamOf(fileEntry("")), Destination{Path: dir, Name: "second"})
		assert.NoError(t, err)
	}), stream), Destination{Path: dir, Name: "first"})
	assert.NoError(t, err)
	left, _ := filepath.Glob(dir + "/*")
	assert.Equal(t, "the folder", strings.Join(left, " "), dir+"/first "+dir+"/second")
}

func TestFailedReadIsNoEnd(t *testing.T) {
	file := t.TempDir() + "/file"
	write(t, file, "old")
	var stream bytes.Buffer
	err := PackContent(&stream, io.MultiReader(bytes.NewReader(make([]byte, 3*maxChunk)), iotest.ErrReader(unix.EIO)))
	assert.Equal(t, "the packer's error", err, error(unix.EIO))
	if _, err := Unpack(t.Context(), &stream, Destination{Path: file}); !errors.Is(err, ErrCut) {
		t.Errorf("got %v", err)
	}
	assert.Equal(t, "the file", read(t, file), "old")
}
