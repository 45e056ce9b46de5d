package savedtree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 4096
	// MaxHoles bounds the zeros that one save reads. gVisor does not tell where a file's holes are.
	MaxHoles = 64 << 30
)

var (
	errTooDeep   = fmt.Errorf("folders nest more than %d deep", MaxDepth)
	errTooSparse = fmt.Errorf("the files hold more than %d GiB of holes", MaxHoles>>30)
	errChanged   = errors.New("it changed during the save")
	errMoved     = errors.New("this scratch has been moved")

	zeros [pageSize]byte
)

type inode struct{ device, number uint64 }

type saver struct {
	*encoder
	view   View
	plan   *decoder
	buffer []byte
	// linked numbers the files of this top folder that have several names.
	linked map[inode]int64
	holes  int64
}

// Save writes the folders that plan, from Plan, names. It sends its first bytes
// before it reads any of the plan. Sockets are left out, and anything else that
// it cannot read fails it.
func Save(w io.Writer, plan io.Reader, view View) error {
	s := &saver{encoder: newEncoder(w), view: view, buffer: make([]byte, maxRun)}
	if err := s.out.Flush(); err != nil {
		return err
	}
	s.plan = newDecoder(plan)
	for top := range s.plan.entries(0) {
		if err := s.saveTop(top); err != nil {
			return at(top.name, err)
		}
	}
	if s.plan.err != nil {
		return s.plan.err
	}
	s.end()
	return s.out.Flush()
}

func (s *saver) saveTop(planned entry) error {
	if !s.view.isMount(planned.name) {
		return errMoved
	}
	parent, err := s.view.parentOf(planned.name, nil)
	if err != nil {
		return err
	}
	defer parent.close()
	s.linked = map[inode]int64{}
	if planned.kind == kindFolder {
		s.plan.skip(planned, 0, func(entry) {})
	}
	return s.save(source{folder: parent}, lastName(planned.name), planned, 0)
}

// source is a folder that is being read.
type source struct {
	folder
	// closed is set if its mode keeps even its owner out.
	closed bool
	mode   uint32
}

// look calls do while the folder can be searched. That is kept short, so that
// a save which is killed leaves the mode as it was.
func (dir source) look(do func() error) error {
	if !dir.closed || unix.Fchmod(dir.fd, dir.mode|0o100) != nil {
		return do()
	}
	return cmp.Or(do(), unix.Fchmod(dir.fd, dir.mode))
}

// save writes the entry name of dir. If planned is of kindChanges, its entries are next in the plan.
func (s *saver) save(dir source, name string, planned entry, depth int) error {
	it, place, fd := entry{kind: kindMount, name: planned.name}, dir.join(name), -1
	var stat unix.Stat_t
	if depth > MaxDepth {
		return errTooDeep
	} else if depth == 0 || !s.view.isMount(place) {
		err := dir.look(func() (err error) {
			fd, err = s.inspect(dir.folder, name, &it, &stat)
			return err
		})
		if fd >= 0 {
			defer func() { _ = unix.Close(fd) }()
		}
		if err != nil {
			return at(place, err)
		}
	}
	if it.kind == kindFolder && planned.kind == kindChanges {
		it.kind = kindChanges
	} else if planned.kind == kindChanges {
		s.plan.skip(planned, depth, func(entry) {})
	}
	s.entry(it)
	switch {
	case it.kind.isFolder():
		return at(place, s.saveEntries(source{folder{fd, place}, it.mode&0o100 == 0, it.mode}, it.kind, depth+1))
	case it.kind.isFile():
		return at(place, s.saveData(fd, stat))
	}
	return s.err
}

// inspect fills in it, and opens a folder or a file.
func (s *saver) inspect(dir folder, name string, it *entry, stat *unix.Stat_t) (fd int, err error) {
	it.kind = kindGone
	if *stat, err = dir.stat(name); errors.Is(err, unix.ENOENT) {
		return -1, nil
	} else if err != nil {
		return -1, err
	}
	it.mode, it.modified = stat.Mode&0o7777, stat.Mtim
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		it.kind = kindFolder
	case unix.S_IFREG:
		if it.kind, it.size = kindFile, stat.Size; stat.Nlink > 1 {
			id := inode{stat.Dev, stat.Ino}
			if number, known := s.linked[id]; known {
				it.kind, it.size = kindAlias, number
				return -1, nil
			}
			it.kind, s.linked[id] = kindLinkedFile, int64(len(s.linked))
		}
	case unix.S_IFLNK:
		n, err := unix.Readlinkat(dir.fd, name, s.buffer[:unix.PathMax])
		it.kind, it.target = kindLink, string(s.buffer[:max(n, 0)])
		return -1, err
	case unix.S_IFIFO:
		it.kind = kindPipe
		return -1, nil
	default:
		return -1, nil
	}
	fd, err = unix.Openat(dir.fd, name, readFlags, 0)
	if errors.Is(err, unix.EACCES) && unix.Fchmodat(dir.fd, name, it.mode|0o400, 0) == nil {
		defer func() { err = cmp.Or(err, unix.Fchmodat(dir.fd, name, it.mode, 0)) }()
		fd, err = unix.Openat(dir.fd, name, readFlags, 0)
	}
	if err == nil {
		it.attributes, err = s.readAttributes(fd)
	}
	return fd, err
}

func (s *saver) readAttributes(fd int) (all []attribute, err error) {
	size, err := unix.Flistxattr(fd, s.buffer[:maxAttributeBytes])
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		return nil, nil // nor could the workload have set any
	} else if err != nil {
		return nil, err
	}
	total := 0
	for name := range strings.SplitSeq(string(s.buffer[:size]), "\x00") {
		if !isKeptAttribute(name) {
			continue
		}
		if size, err = unix.Fgetxattr(fd, name, s.buffer[:maxAttributeBytes]); err != nil {
			return nil, err
		}
		if total += len(name) + size; total > maxRun {
			return nil, fmt.Errorf("its extended attributes hold more than %d KiB", maxRun>>10)
		}
		all = append(all, attribute{name, string(s.buffer[:size])})
	}
	return all, nil
}

func (s *saver) saveEntries(dir source, of kind, depth int) error {
	if of == kindChanges {
		for planned := range s.plan.entries(depth) {
			if err := s.save(dir, planned.name, planned, depth); err != nil {
				return err
			}
		}
	}
	err := dir.each(func(child fs.DirEntry) error {
		// gVisor keeps pipes to itself, so no plan has them.
		if of == kindChanges && child.Type() != fs.ModeNamedPipe {
			return nil
		}
		return s.save(dir, child.Name(), entry{name: child.Name()}, depth)
	})
	s.end()
	return cmp.Or(err, s.plan.err, s.err)
}

func (s *saver) saveData(fd int, before unix.Stat_t) error {
	// The first test spares the wait for a file that could only fail.
	if before.Size > 4*MaxHoles {
		return errTooSparse
	}
	for offset := int64(0); offset < before.Size && s.err == nil; {
		n, err := unix.Pread(fd, s.buffer[:min(maxRun, before.Size-offset)], offset)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return cmp.Or(err, errChanged)
		}
		if s.saveRuns(offset, s.buffer[:n]); s.holes > MaxHoles {
			return errTooSparse
		}
		offset += int64(n)
	}
	s.number(endOfRuns)
	var after unix.Stat_t
	if err := unix.Fstat(fd, &after); err != nil || after.Size != before.Size || after.Mtim != before.Mtim {
		return cmp.Or(err, errChanged)
	}
	return s.err
}

// saveRuns leaves out each page of zeros.
func (s *saver) saveRuns(offset int64, data []byte) {
	start := 0
	for page := 0; page < len(data); page += pageSize {
		end := min(page+pageSize, len(data))
		if !bytes.Equal(data[page:end], zeros[:end-page]) {
			continue
		}
		if start < page {
			s.run(offset+int64(start), data[start:page])
		}
		start, s.holes = end, s.holes+int64(end-page)
	}
	if start < len(data) {
		s.run(offset+int64(start), data[start:])
	}
}
