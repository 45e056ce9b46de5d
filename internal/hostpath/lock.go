package hostpath

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Lock opens a folder and takes a flock on it, which lasts until it is closed.
func Lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
