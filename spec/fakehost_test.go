package spec_test

import (
	"cmp"
	"hash/crc32"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/spec"
)

// fakeHost is a machine and an image, held in maps.
type fakeHost struct {
	files       map[string]spec.HostFile
	contents    map[string]string
	links       map[string]string // absolute targets, as in imageLinks
	boundFrom   map[string]string // mount point to the path that it shows
	image       map[string]string
	imageLinks  map[string]string
	pidsCeiling int64
	rootless    bool
	oldKernel   bool
}

func newFakeHost() *fakeHost {
	return &fakeHost{
		files: map[string]spec.HostFile{}, contents: map[string]string{}, links: map[string]string{}, boundFrom: map[string]string{},
		image: map[string]string{
			"/etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n",
			"/etc/group":  "root:x:0:\n",
			"/usr/bin/sh": "",
		},
		imageLinks: map[string]string{"/var/run": "/run"},
	}
}

// add makes a file or folder, and root's folders above it.
func (f *fakeHost) add(name string, file spec.HostFile) string {
	file.Path, file.Inode = name, uint64(crc32.ChecksumIEEE([]byte(name)))
	f.files[name] = file
	if parent := path.Dir(name); f.files[parent].Path == "" {
		f.dir(parent, 0)
	}
	return name
}

func (f *fakeHost) dir(name string, owner uint32) string {
	return f.add(name, spec.HostFile{Mode: fs.ModeDir | 0o755, UID: owner, GID: owner})
}

func (f *fakeHost) tmpfs(name string) string {
	return f.add(name, spec.HostFile{Mode: fs.ModeDir | 0o777, InMemory: true})
}

func (f *fakeHost) file(name, content string) string {
	f.contents[name] = content
	return f.add(name, spec.HostFile{Mode: 0o644})
}

func follow(links map[string]string, name string) string {
	resolved := "/"
	for part := range strings.SplitSeq(name, "/") {
		resolved = path.Join(resolved, part)
		if target, isLink := links[resolved]; isLink {
			resolved = target
		}
	}
	return resolved
}

func under(dir, name string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

func (f *fakeHost) Stat(name string) (spec.HostFile, error) {
	if file, ok := f.files[follow(f.links, name)]; ok {
		if origin, bound := f.files[f.boundFrom[file.Path]]; bound {
			file.Inode = origin.Inode
		}
		return file, nil
	}
	return spec.HostFile{}, fs.ErrNotExist
}

func (f *fakeHost) Readlink(name string) (string, bool) {
	target, isLink := f.links[name]
	return target, isLink
}

func read(contents map[string]string, name string) ([]byte, error) {
	if content, ok := contents[name]; ok {
		return []byte(content), nil
	}
	return nil, fs.ErrNotExist
}

func (f *fakeHost) ReadDir(dir string) (names []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	_, err = f.Stat(dir)
	return names, err
}

func (f *fakeHost) ImageDirIsEmpty(dir string) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(f.image)), func(name string) bool { return under(dir, name) })
}

func (f *fakeHost) BoundFrom(dir, name string) bool {
	origin, mounted := f.boundFrom[name]
	return mounted && under(dir, origin)
}

func (f *fakeHost) Origin(name string) string { return cmp.Or(f.boundFrom[name], name) }

func (f *fakeHost) ResolveInImage(name string) (string, error) {
	if strings.Contains(name, "\x00") {
		return "", fs.ErrInvalid // as TestNulInADestination shows of the real one
	}
	return follow(f.imageLinks, name), nil
}

// LstatInImage takes every file for a program.
func (f *fakeHost) LstatInImage(name string) (fs.FileMode, string, error) {
	if target, isLink := f.imageLinks[name]; isLink {
		return fs.ModeSymlink, target, nil
	}
	if _, isFile := f.image[name]; isFile {
		return 0o755, "", nil
	}
	if f.ImageDirIsEmpty(name) {
		return 0, "", fs.ErrNotExist
	}
	return fs.ModeDir | 0o755, "", nil
}

func (f *fakeHost) ReadFile(name string) ([]byte, error)      { return read(f.contents, name) }
func (f *fakeHost) ReadImageFile(name string) ([]byte, error) { return read(f.image, name) }
func (f *fakeHost) PidsCeiling(string) int64                  { return f.pidsCeiling }
func (f *fakeHost) TmpfsKeepsUserAttributes() bool            { return !f.oldKernel }
func (f *fakeHost) Rootless() bool                            { return f.rootless }
func (f *fakeHost) InUserNamespace() bool                     { return f.rootless }
func (f *fakeHost) MappedIDs() (uids, gids uint32)            { return 65537, 65537 }

func (f *fakeHost) ReadImageStart(name string, size int64) ([]byte, error) {
	content, err := read(f.image, name)
	return content[:min(int64(len(content)), size)], err
}
