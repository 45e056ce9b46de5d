package mounts

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

// cappedSize is far above the 4 KiB of a termination message that kubelet reads.
const cappedSize = 64 << 10

// cappedFile stands in for a host file that the sandbox could grow without end.
type cappedFile struct {
	target            string
	original, standIn *os.File
}

func (s *Set) addCapped(source *os.File, b spec.Bind) error {
	original, err := os.OpenFile(procPath(source), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	s.capped = append(s.capped, &cappedFile{target: b.Target, original: original})
	return nil
}

// attach puts the one file of a tiny tmpfs at the target.
func (c *cappedFile) attach() (err error) {
	dir := c.target + ".tmpfs"
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, fmt.Sprintf("size=%d,mode=700", cappedSize)); err != nil {
		return err
	}
	path := filepath.Join(dir, "file")
	if c.standIn, err = os.Create(path); err != nil {
		return err
	}
	if err := c.standIn.Chmod(0o666); err != nil {
		return err
	}
	return unix.Mount(path, c.target, "", unix.MS_BIND, "")
}

// Flush copies each capped file over its original. The container must have ended.
func (s *Set) Flush() error {
	var errs []error
	for _, c := range s.capped {
		if c.standIn != nil {
			// Bounded again: a sparse file can be of any length.
			_, err := io.Copy(io.NewOffsetWriter(c.original, 0), io.NewSectionReader(c.standIn, 0, cappedSize))
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (c *cappedFile) close() {
	_ = c.original.Close()
	_ = c.standIn.Close()
}
