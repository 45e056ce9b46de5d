package profiles

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bellglass/bellglass/internal/fault"
)

// readTrusted reads a file that only root or this user can have written.
func readTrusted(path string) ([]byte, error) {
	// O_NONBLOCK keeps a FIFO from hanging the open.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, unreadable(path, err)
	}
	if !info.Mode().IsRegular() {
		return nil, &fault.Error{File: path, Cause: "not a regular file", Hint: "name the TOML file itself"}
	}
	if err := checkWriters(path, path, info); err != nil {
		return nil, err
	}
	if err := checkFolders(path); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	return data, nil
}

// checkFolders covers the folder that holds the name and, for a link, the one
// that holds its target: whoever can write to either can swap the file.
func checkFolders(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return unreadable(path, err)
	}
	for _, dir := range []string{filepath.Dir(path), filepath.Dir(target)} {
		info, err := os.Stat(dir)
		if err != nil {
			return unreadable(dir, err)
		}
		if err := checkWriters(path, dir, info); err != nil {
			return err
		}
	}
	return nil
}

// checkWriters judges checked, which is the file at path or one of its folders.
func checkWriters(path, checked string, info fs.FileInfo) error {
	subject, alternative := "the file", ""
	if info.IsDir() {
		subject, alternative = "its folder", "move the file to a private folder, or "
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
		return &fault.Error{
			File:  path,
			Cause: fmt.Sprintf("%s belongs to another user (uid %d), who could loosen every sandbox", subject, stat.Uid),
			Hint:  fmt.Sprintf("%srun chown %d %s", alternative, os.Geteuid(), checked),
		}
	}
	if info.Mode().Perm()&0o022 == 0 {
		return nil
	}
	hint := alternative + "run chmod go-w " + checked
	if info.Mode()&fs.ModeSticky != 0 {
		hint = "move the file to a private folder" // /tmp must stay as it is
	}
	return &fault.Error{File: path, Cause: fmt.Sprintf("%s is writable by other users (mode %04o)", subject, info.Mode().Perm()), Hint: hint}
}

func unreadable(path string, err error) error {
	flaw := &fault.Error{File: path, Cause: err.Error(), Hint: "check the path and its permissions", Err: err}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		flaw.Cause = pathErr.Err.Error()
	}
	if errors.Is(err, fs.ErrNotExist) {
		flaw.Hint = "create it, or correct the path"
	}
	return flaw
}
