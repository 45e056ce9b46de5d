package filetree

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

var errChanged = errors.New("it changed during the copy")

// Pack writes the tree at source. What it cannot read below the top goes into
// the stream as an omission. It follows no link, not even one that appears
// meanwhile: a running sandbox may share the folder.
func Pack(w io.Writer, source string) error {
	p := newPacker(w)
	if err := p.pack(unix.AT_FDCWD, source, 0); err != nil {
		return &fs.PathError{Op: "read", Path: source, Err: err}
	}
	return p.out.Flush()
}

// PackContent writes one file, made now. If content fails, the stream is left cut.
func PackContent(w io.Writer, content io.Reader) error {
	p := newPacker(w)
	p.entry(entry{kind: kindFile, mode: 0o644, modified: unix.NsecToTimespec(time.Now().UnixNano())})
	if _, _, err := p.send(content); err != nil {
		return err
	}
	p.endFile(nil)
	return p.out.Flush()
}

type packer struct {
	*encoder
	buffer []byte
}

func newPacker(w io.Writer) *packer { return &packer{newEncoder(w), make([]byte, maxChunk)} }

// pack writes the entry name of the folder dir, or else writes nothing and says why.
// length is that of its path in the tree.
func (p *packer) pack(dir int, name string, length int) error {
	if length >= maxPath {
		return unix.ENAMETOOLONG
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFDIR:
	case unix.S_IFLNK:
		n, err := unix.Readlinkat(dir, name, p.buffer[:maxPath])
		if err == nil {
			p.entry(entry{kind: kindLink, name: name, modified: stat.Mtim, text: string(p.buffer[:n])})
		}
		return err
	default:
		return errSpecial
	}

	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer func() { _ = file.Close() }()
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	it := entry{kind: kindFile, name: name, mode: stat.Mode & 0o777, modified: stat.Mtim, size: stat.Size}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		p.entry(it)
		p.endFile(p.sendFile(file, fd, it))
		return nil
	case unix.S_IFDIR:
		it.kind, it.size = kindFolder, 0
		return p.packFolder(file, fd, it, length)
	}
	return errChanged
}

func (p *packer) packFolder(folder *os.File, fd int, it entry, length int) error {
	children, err := folder.Readdirnames(0)
	if err != nil {
		return bare(err)
	}
	p.entry(it)
	slices.Sort(children)
	for _, child := range children {
		if p.err != nil {
			break
		}
		if err := p.pack(fd, child, length+1+len(child)); err != nil {
			p.entry(entry{kind: kindOmitted, name: child, text: err.Error()})
		}
	}
	p.entry(entry{kind: kindEnd})
	return nil
}

// sendFile fails unless what it has sent still begins the file. So a log that
// grows is copied, and a mix of an old content and a new one is not.
func (p *packer) sendFile(file *os.File, fd int, before entry) error {
	size, sum, err := p.send(file)
	var after unix.Stat_t
	if err = cmp.Or(err, unix.Fstat(fd, &after)); err != nil || after.Mtim == before.modified && after.Size == before.size {
		return err
	}
	again := crc32.NewIEEE()
	if n, err := io.CopyBuffer(again, io.NewSectionReader(file, 0, size), p.buffer); err != nil || n != size || again.Sum32() != sum {
		return cmp.Or(err, errChanged)
	}
	return nil
}

// send reads to the end, whatever size a file claims.
func (p *packer) send(content io.Reader) (size int64, sum uint32, err error) {
	for n := 0; err == nil && p.err == nil; size += int64(n) {
		if n, err = content.Read(p.buffer); n > 0 {
			p.chunk(p.buffer[:n])
			sum = crc32.Update(sum, crc32.IEEETable, p.buffer[:n])
		}
	}
	if err == io.EOF { // one that is wrapped is a failure
		err = nil
	}
	return size, sum, err
}

func (p *packer) endFile(failure error) {
	p.chunk(nil)
	if failure == nil {
		p.text("")
	} else {
		p.text(bare(failure).Error())
	}
}

// bare takes the path out of an error, for a report that has its own.
func bare(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return err
}
