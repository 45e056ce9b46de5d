package filetree

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestBadStreamWritesNothing(t *testing.T) {
	top := tar.Header{Typeflag: tar.TypeDir, Name: "."}
	file := func(name string, size int64) tar.Header {
		return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size}
	}
	for name, c := range map[string]struct {
		entries []tar.Header
		want    string
	}{
		"upwards":       {[]tar.Header{top, file("../kept", 0)}, "out of place"},
		"absolute":      {[]tar.Header{top, file("/kept", 0)}, "out of place"},
		"a second top":  {[]tar.Header{top, file(".", 0)}, "out of place"},
		"another top":   {[]tar.Header{file("kept", 0)}, "out of place"},
		"below a link":  {[]tar.Header{top, {Typeflag: tar.TypeSymlink, Name: "up", Linkname: ".."}, file("up/kept", 0)}, "out of place"},
		"too large":     {[]tar.Header{top, file("kept", MaxBytes+1)}, "at most 4 GiB"},
		"cut in a file": {[]tar.Header{top, file("kept", 100)}, "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			var stream bytes.Buffer
			archive := tar.NewWriter(&stream)
			for _, entry := range c.entries {
				assert.NoError(t, archive.WriteHeader(&entry))
			}
			dir := t.TempDir()
			assert.NoError(t, os.Mkdir(filepath.Join(dir, "tree"), 0o700))
			kept := []string{filepath.Join(dir, "kept"), filepath.Join(dir, "tree/kept")}
			for _, path := range kept {
				assert.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
			}
			if _, err := Unpack(&stream, Destination{Path: dir, Name: "tree"}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			for _, path := range kept {
				if content, err := os.ReadFile(path); string(content) != "old" {
					t.Errorf("%s holds %q (%v)", path, content, err)
				}
			}
			if entries, err := os.ReadDir(filepath.Join(dir, "tree")); len(entries) != 1 {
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
		var stream bytes.Buffer
		archive := tar.NewWriter(&stream)
		assert.NoError(t, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "."}))
		assert.NoError(t, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "sub"}))
		folders := bytes.NewReader(bytes.Clone(stream.Bytes()))
		stream.Reset()
		assert.NoError(t, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: "sub/file"}))
		assert.NoError(t, archive.Close())

		dir := t.TempDir()
		assert.NoError(t, os.MkdirAll(filepath.Join(dir, "beside/sub"), 0o700))
		_, err := Unpack(io.MultiReader(folders, meanwhile(func() {
			assert.NoError(t, os.RemoveAll(filepath.Join(dir, swapped)))
			assert.NoError(t, os.Symlink(target, filepath.Join(dir, swapped)))
		}), &stream), Destination{Path: dir, Name: "tree"})
		if err == nil {
			t.Errorf("%s: the copy succeeded", swapped)
		}
		for _, path := range []string{"beside/file", "beside/sub/file"} {
			if _, err := os.Lstat(filepath.Join(dir, path)); err == nil {
				t.Errorf("%s: %s was written", swapped, path)
			}
		}
	}
}
