package filetree

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Destination says where a tree goes.
type Destination struct {
	// Path is where the tree lands, unless it is a folder already. Then the tree
	// lands in it as Name, and with the Name "." its contents do. With no Name,
	// Path must not be a folder.
	Path, Name string
	// InSandbox lets links lead anywhere. On the host, the next program to open
	// one would follow it.
	InSandbox bool
}

// NameOf is the Destination.Name for a tree that was packed from source.
func NameOf(source string) string {
	if name := path.Base(source); name != "/" && name != ".." {
		return name
	}
	return "."
}

// open returns the folder that the tree goes in, its path, and the tree's name there.
func (to Destination) open(isFolder bool) (f folder, dir, name string, err error) {
	// After a final slash, a link would be followed.
	place, noFollow := to.Path, unix.O_NOFOLLOW
	if trimmed := strings.TrimRight(place, "/"); trimmed != "" {
		place = trimmed
	}
	if to.InSandbox {
		noFollow = 0
	}
	switch f = openFolder(unix.AT_FDCWD, place, noFollow); {
	case f.err == nil && to.Name == "":
		f.close()
		return f, "", "", fmt.Errorf("%s is a folder, and a stream has no name of its own", to.Path)
	case f.err == nil:
		return f, place, to.Name, nil
	}
	switch info, err := os.Lstat(place); {
	case err == nil && info.IsDir():
		return f, "", "", &fs.PathError{Op: "open", Path: to.Path, Err: f.err}
	case err == nil && info.Mode()&fs.ModeSymlink != 0:
		return f, "", "", fmt.Errorf("%s is a link", to.Path)
	case place != to.Path && !isFolder:
		return f, "", "", fmt.Errorf("there is no folder %s", to.Path)
	}
	dir, name = path.Split(place)
	if f = openFolder(unix.AT_FDCWD, cmp.Or(dir, "."), 0); f.err != nil {
		return f, "", "", &fs.PathError{Op: "open", Path: cmp.Or(dir, "."), Err: f.err}
	}
	return f, dir, name, nil
}
