// Package savedtree writes a sandbox's folders as one stream, and makes them
// again from it. The stream is stored, so nothing here may change its meaning.
//
// A number is a signed varint, and a text is its length and its bytes. After the
// signature come the folders, each named by its whole path, and an end. An entry
// is its kind and, unless it is an end, the fields of entry in their order.
// A folder's entries and an end follow it. A file's runs of data follow it, each
// an offset and a text, and then an offset of -1; what no run covers is a hole.
package savedtree

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	signature = "bellglass files 1\n"
	maxRun    = 256 << 10
	// MaxDepth bounds how deep folders nest. Each level holds a descriptor.
	MaxDepth = 1000
	// The bounds of Linux on extended attributes.
	maxAttributeName, maxAttributeBytes = 255, 64 << 10
	endOfRuns                           = -1
)

var (
	// ErrCut is the error for a stream that ends early.
	ErrCut = errors.New("the saved files end early")
	// ErrMalformed is the error for one that Save cannot have written.
	ErrMalformed = errors.New("the saved files are not in a form that this release reads")
)

type kind int64

const (
	kindEnd kind = iota
	// kindFolder holds its entries and no others.
	kindFolder
	// kindChanges is a folder that also holds whatever else the image has there.
	kindChanges
	kindFile
	// kindLinkedFile is a file that has more names. They are counted from 0 in each top folder.
	kindLinkedFile
	// kindAlias is another name of the linked file whose number is its size.
	kindAlias
	kindLink
	kindPipe
	// kindGone is a name of the image's that was deleted.
	kindGone
	// kindMount is a name on which something was mounted, and which a restore leaves alone.
	kindMount
)

func (k kind) isFolder() bool { return k == kindFolder || k == kindChanges }
func (k kind) isFile() bool   { return k == kindFile || k == kindLinkedFile }

type entry struct {
	kind     kind
	name     string
	mode     uint32
	modified unix.Timespec
	size     int64
	// target is a link's.
	target string
	// attributes are counted, and then given as two texts each.
	attributes []attribute
}

type attribute struct{ name, value string }

// isKeptAttribute leaves out those that would mean something to the kernel.
func isKeptAttribute(name string) bool {
	return strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay.")
}

// encoder keeps its first error, and writes nothing after it.
type encoder struct {
	out *bufio.Writer
	err error
}

func newEncoder(w io.Writer) *encoder {
	e := &encoder{out: bufio.NewWriterSize(w, maxRun)}
	_, e.err = e.out.WriteString(signature)
	return e
}

func (e *encoder) number(n int64) {
	_, e.err = e.out.Write(binary.AppendVarint(e.out.AvailableBuffer(), n))
}

func (e *encoder) text(text string) {
	e.number(int64(len(text)))
	_, e.err = e.out.WriteString(text)
}

func (e *encoder) run(offset int64, data []byte) {
	e.number(offset)
	e.number(int64(len(data)))
	_, e.err = e.out.Write(data)
}

func (e *encoder) end() { e.number(int64(kindEnd)) }

func (e *encoder) entry(it entry) {
	e.number(int64(it.kind))
	e.text(it.name)
	for _, n := range []int64{int64(it.mode), it.modified.Sec, it.modified.Nsec, it.size} {
		e.number(n)
	}
	e.text(it.target)
	e.number(int64(len(it.attributes)))
	for _, a := range it.attributes {
		e.text(a.name)
		e.text(a.value)
	}
}

// decoder reads a stream that may be hostile. It keeps its first error, and
// reads only ends after it.
type decoder struct {
	in     *bufio.Reader
	buffer []byte
	err    error
}

func newDecoder(r io.Reader) *decoder {
	d := &decoder{in: bufio.NewReaderSize(r, maxRun), buffer: make([]byte, maxRun)}
	d.require(string(d.read(int64(len(signature)))) == signature)
	return d
}

func (d *decoder) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCut
	}
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) require(holds bool) {
	if !holds {
		d.fail(ErrMalformed)
	}
}

func (d *decoder) between(least, most int64) (n int64) {
	if d.err == nil {
		var err error
		n, err = binary.ReadVarint(d.in)
		d.fail(err)
	}
	if d.require(least <= n && n <= most); d.err != nil {
		return 0
	}
	return n
}

// read returns bytes that last until the next call.
func (d *decoder) read(size int64) []byte {
	if d.err == nil {
		_, err := io.ReadFull(d.in, d.buffer[:size])
		d.fail(err)
	}
	return d.buffer[:size]
}

func (d *decoder) text(most int64) string { return string(d.read(d.between(0, most))) }

// entry reads one that lies depth folders down.
func (d *decoder) entry(depth int) (it entry) {
	if it.kind = kind(d.between(0, int64(kindMount))); it.kind == kindEnd {
		return it
	}
	it.name, it.mode = d.text(unix.PathMax), uint32(d.between(0, 0o7777))
	it.modified = unix.Timespec{Sec: d.between(math.MinInt64, math.MaxInt64), Nsec: d.between(0, 999_999_999)}
	it.size, it.target = d.between(0, math.MaxInt64), d.text(unix.PathMax)
	for left, total := d.between(0, maxAttributeBytes), 0; left > 0 && d.err == nil; left-- {
		a := attribute{d.text(maxAttributeName), d.text(maxAttributeBytes)}
		it.attributes, total = append(it.attributes, a), total+len(a.name)+len(a.value)
		d.require(isKeptAttribute(a.name) && total <= maxRun)
	}
	if depth == 0 {
		d.require(it.kind.isFolder() && path.IsAbs(it.name) && path.Clean(it.name) == it.name)
	} else {
		d.require(it.name != "" && it.name != "." && it.name != ".." && !strings.Contains(it.name, "/"))
	}
	if d.require(depth <= MaxDepth && !strings.ContainsRune(it.name, 0)); d.err != nil {
		return entry{}
	}
	return it
}

// entries yields those of one folder. The body must read all that follows each.
func (d *decoder) entries(depth int) func(yield func(entry) bool) {
	return func(yield func(entry) bool) {
		for it := d.entry(depth); it.kind != kindEnd && yield(it); {
			it = d.entry(depth)
		}
	}
}

// runs yields a file's data, which ascends and lies within its size.
func (d *decoder) runs(file entry) func(yield func(int64, []byte) bool) {
	return func(yield func(int64, []byte) bool) {
		for next := int64(0); ; {
			offset := d.between(endOfRuns, file.size)
			if offset == endOfRuns || d.err != nil {
				return
			}
			data := d.read(d.between(1, min(maxRun, file.size-offset)))
			if d.require(offset >= next); d.err != nil || !yield(offset, data) {
				return
			}
			next = offset + int64(len(data))
		}
	}
}

// skip reads all that follows an entry, and tells seen of it and of each one below.
func (d *decoder) skip(it entry, depth int, seen func(entry)) {
	seen(it)
	if it.kind.isFile() {
		d.runs(it)(func(int64, []byte) bool { return true })
	} else if it.kind.isFolder() {
		for child := range d.entries(depth + 1) {
			d.skip(child, depth+1, seen)
		}
	}
}

// finish wants the stream to end here.
func (d *decoder) finish() error {
	if d.err == nil {
		_, err := d.in.ReadByte()
		if d.require(err != nil); err != io.EOF {
			d.fail(err)
		}
	}
	return d.err
}
