package filetree

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/bellglass/bellglass/test/assert"
)

// TestMain fixes the seed. To search further:
//
//	go test ./internal/filetree -rapid.seed=0 -rapid.checks=10000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "150", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	unix.Umask(0)
	os.Exit(m.Run())
}

var anyName = rapid.OneOf(
	rapid.SampledFrom([]string{"a", "b", "c", "-", `"a"`, "caf\xe8", "caf\xe9", "line\nbreak", strings.Repeat("long", 63)}),
	rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 6), func(name []byte) string { return string(name) }).Filter(isName),
)

func grow(t *rapid.T, dir string, depth int) {
	assert.NoError(t, os.Mkdir(dir, 0o700))
	for _, name := range rapid.SliceOfNDistinct(anyName, 1, 5, rapid.ID).Draw(t, "names") {
		path, mode := dir+"/"+name, rapid.Uint32Range(0, 0o777).Draw(t, "mode")
		switch kind := rapid.SampledFrom([]string{"file", "link", "folder", "link", "folder", "pipe"}).Draw(t, "kind"); {
		case kind == "folder" && depth < 3:
			grow(t, path, depth+1)
			assert.NoError(t, unix.Chmod(path, mode|0o500))
		case kind == "link":
			parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "..", ".", "b", "c", ""}), 1, 4).Draw(t, "target")
			assert.NoError(t, os.Symlink(strings.Join(append(parts, "."), "/"), path))
		case kind == "pipe":
			assert.NoError(t, unix.Mkfifo(path, 0o600))
		default:
			size := rapid.SampledFrom([]int{0, 1, 700, maxChunk, maxChunk + 1}).Draw(t, "size")
			write(t, path, strings.Repeat(name, size/len(name)+1)[:size])
			assert.NoError(t, unix.Chmod(path, mode|0o400))
		}
		at := unix.Timespec{Sec: rapid.Int64Range(-1<<30, 1<<31-1).Draw(t, "seconds"), Nsec: rapid.Int64Range(0, 999_999_999).Draw(t, "nanoseconds")}
		assert.NoError(t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW))
	}
}

// describe gives all that a copy must keep, for each path in dir.
func describe(t *rapid.T, dir string) map[string]string {
	all := map[string]string{}
	assert.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content = fmt.Sprint(info.Size(), crc32.ChecksumIEEE([]byte(read(t, path))))
		}
		all[strings.TrimPrefix(path, dir+"/")] = fmt.Sprint(info.Mode(), " ", info.ModTime().UnixNano(), " ", content)
		return nil
	}))
	return all
}

// scratchDir can be removed whatever the modes in it.
func scratchDir(t *rapid.T) string {
	dir, err := os.MkdirTemp("", "tree")
	assert.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(filepath.WalkDir(dir, func(path string, it fs.DirEntry, err error) error {
			if err == nil && it.IsDir() {
				return os.Chmod(path, 0o700)
			}
			return err
		}), os.RemoveAll(dir)))
	})
	dir, err = filepath.EvalSymlinks(dir)
	assert.NoError(t, err)
	return dir
}

// carry copies a tree to a new folder, through a stream that may be cut, and
// checks that it arrives or that its receiver says what did not.
func carry(t *rapid.T, from, name string, inSandbox bool) (to string, isCut bool) {
	var stream bytes.Buffer
	assert.NoError(t, Pack(&stream, from+"/"+name))
	length := stream.Len()
	if isCut = rapid.IntRange(0, 3).Draw(t, "luck") == 3; isCut {
		length = rapid.IntRange(0, length-1).Draw(t, "cut")
	}
	to = scratchDir(t)
	report, err := Unpack(t.Context(), io.LimitReader(&stream, int64(length)), Destination{Path: to, Name: name, InSandbox: inSandbox})
	if isCut != (err != nil) || isCut && !errors.Is(err, ErrCut) {
		t.Fatalf("with a cut: %t, the error is %v", isCut, err)
	}
	want, got := describe(t, from), describe(t, to)
	for path, has := range got {
		assert.Equal(t, path, has, want[path])
		if end, err := filepath.EvalSymlinks(to + "/" + path); err == nil && !inSandbox && !strings.HasPrefix(end+"/", to+"/"+name+"/") {
			t.Errorf("%q leads to %q", path, end)
		}
	}
	assert.Equal(t, "the entries", report.Entries, int64(len(got)))
	if isCut {
		return to, true
	}
	assert.Equal(t, "the omitted", report.Omitted, int64(len(want)-len(got)))
	for _, omission := range report.Omissions {
		if was := want[omission.Path]; got[omission.Path] != "" || was == "" || was[0] != 'p' && (was[0] != 'L' || inSandbox) {
			t.Errorf("%q, %s, is omitted", omission, was)
		}
	}
	return to, false
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		host, name := scratchDir(t), anyName.Draw(t, "top")
		grow(t, host+"/"+name, 0)
		if sandbox, isCut := carry(t, host, name, true); !isCut {
			carry(t, sandbox, name, false)
		}
	})
}

func TestArgumentSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path, arrived := anyName.Draw(t, "name"), ""
		sent, err := json.Marshal(Argument(path))
		assert.NoError(t, errors.Join(err, json.Unmarshal(sent, &arrived)))
		assert.Equal(t, "the path", PathOf(arrived), path)
	})
}
