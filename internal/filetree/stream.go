// Package filetree carries a file or a folder into or out of a sandbox. Owners
// and special bits never travel.
//
// Its stream is no tar, which needs a file's size before its content and cannot
// tell a cut from an end. After the signature comes one entry. A file's entry is
// followed by chunks, an empty chunk, and the reason to discard them, if any. A
// folder's is followed by its entries, and by one of kindEnd.
package filetree

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	signature = "bellglass tree 1\n"
	maxChunk  = 64 << 10
	// maxPath bounds a path in the tree, and every other text.
	maxPath = unix.PathMax
)

var (
	// ErrCut is matched by the error for a stream that ends early.
	ErrCut       = errors.New("the rest did not arrive")
	errMalformed = errors.New("the other side does not speak this release's format")
)

type kind int64

const (
	kindEnd kind = iota
	kindFile
	kindFolder
	kindLink
	kindOmitted
)

type entry struct {
	kind kind
	// name is a single one. That of the first entry is ignored.
	name     string
	mode     uint32
	modified unix.Timespec
	// size is what a file claims, which in /proc is not what it holds.
	size int64
	// text is a link's target, or the reason for an omission.
	text string
}

// encoder keeps its first error, and writes nothing after it.
type encoder struct {
	out *bufio.Writer
	err error
}

func newEncoder(w io.Writer) *encoder {
	e := &encoder{out: bufio.NewWriterSize(w, maxChunk)}
	_, e.err = e.out.WriteString(signature)
	return e
}

func (e *encoder) number(n int64) {
	_, e.err = e.out.Write(binary.AppendVarint(e.out.AvailableBuffer(), n))
}

func (e *encoder) chunk(content []byte) {
	e.number(int64(len(content)))
	_, e.err = e.out.Write(content)
}

func (e *encoder) text(text string) { e.chunk([]byte(text)) }

func (e *encoder) entry(it entry) {
	for _, n := range []int64{int64(it.kind), int64(it.mode), it.modified.Sec, it.modified.Nsec, it.size} {
		e.number(n)
	}
	e.text(it.name)
	e.text(it.text)
}

// decoder keeps its first error, and reads only zeros after it.
type decoder struct {
	in     *bufio.Reader
	buffer []byte
	err    error
}

func newDecoder(r io.Reader) *decoder {
	d := &decoder{in: bufio.NewReaderSize(r, maxChunk), buffer: make([]byte, maxChunk)}
	if string(d.read(int64(len(signature)))) != signature {
		d.fail(errMalformed)
	}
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

func (d *decoder) number() int64 {
	if d.err != nil {
		return 0
	}
	n, err := binary.ReadVarint(d.in)
	if d.fail(err); err != nil {
		return 0
	}
	return n
}

func (d *decoder) upTo(most int64) int64 {
	n := d.number()
	if n < 0 || n > most {
		d.fail(errMalformed)
		return 0
	}
	return n
}

// read returns bytes that last until the next call.
func (d *decoder) read(size int64) []byte {
	_, err := io.ReadFull(d.in, d.buffer[:size])
	if d.fail(err); err != nil {
		return nil
	}
	return d.buffer[:size]
}

func (d *decoder) chunk() []byte { return d.read(d.upTo(maxChunk)) }
func (d *decoder) text() string  { return string(d.read(d.upTo(maxPath))) }

func (d *decoder) entry() entry {
	it := entry{
		kind: kind(d.upTo(int64(kindOmitted))), mode: uint32(d.upTo(0o777)),
		modified: unix.Timespec{Sec: d.number(), Nsec: d.upTo(999_999_999)},
		size:     d.number(), name: d.text(), text: d.text(),
	}
	if d.err != nil {
		return entry{}
	}
	return it
}
