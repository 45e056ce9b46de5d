package review

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// sum completes a file's entry.
func (t tree) sum(ctx context.Context, path string, e entry) entry {
	if e.Kind != File || e.Sum != "" {
		return e
	}
	var err error
	if e.Sum, err = t.copyTo(ctx, nil, path, e.Size); err != nil {
		return unknown(err)
	}
	return e
}

// copyTo copies a file's first size bytes, unless to is nil, and returns their sum.
func (t tree) copyTo(ctx context.Context, to io.WriterAt, path string, size int64) (string, error) {
	file, err := t.open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return readBlocks(file, size, func(offset int64, block []byte, isEmpty bool) (err error) {
		if t.budget != nil {
			if *t.budget -= int64(len(block)); *t.budget < 0 {
				return errTooMuch
			}
		}
		if to != nil && !isEmpty {
			_, err = to.WriteAt(block, offset)
		}
		return cmp.Or(err, ctx.Err())
	})
}

// blockSize is a part of the stored format, since sums depend on it.
const blockSize = 4096

var (
	zeros   [blockSize]byte
	buffers = sync.Pool{New: func() any { return new([32 * blockSize]byte) }}
)

// readBlocks passes over holes, so a huge sparse file is quick. The sum leaves
// out blocks of zeros, so it is the same wherever a filesystem has put holes.
func readBlocks(file *os.File, size int64, visit func(offset int64, block []byte, isEmpty bool) error) (string, error) {
	buffer := buffers.Get().(*[32 * blockSize]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	for offset := int64(0); offset < size; {
		data, err := unix.Seek(int(file.Fd()), offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || data >= size {
			break
		} else if err != nil {
			return "", err
		}
		offset = data - data%blockSize
		piece := buffer[:min(int64(len(buffer)), size-offset)]
		if _, err := file.ReadAt(piece, offset); err == io.EOF {
			return "", errMoving
		} else if err != nil {
			return "", err
		}
		for len(piece) > 0 {
			block := piece[:min(len(piece), blockSize)]
			isEmpty := bytes.Equal(block, zeros[:len(block)])
			if !isEmpty {
				hash.Write(binary.BigEndian.AppendUint64(nil, uint64(offset)))
				hash.Write(block)
			}
			if err := visit(offset, block, isEmpty); err != nil {
				return "", err
			}
			offset, piece = offset+int64(len(block)), piece[len(block):]
		}
	}
	hash.Write(binary.BigEndian.AppendUint64(nil, uint64(size)))
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// memory is an io.WriterAt of a fixed size.
type memory []byte

func (m memory) WriteAt(p []byte, offset int64) (int, error) { return copy(m[offset:], p), nil }

// content returns the bytes of that very version of a file, or a link's target.
func (t tree) content(ctx context.Context, path string, v Version) ([]byte, error) {
	if v.Kind != File {
		return []byte(v.Target), nil
	}
	content := make(memory, v.Size)
	sum, err := tree{root: t.root}.copyTo(ctx, content, path, v.Size)
	if err == nil && sum != v.Sum {
		err = errMoving
	}
	return content, err
}

// stream writes that very version of a file, or fails at its end.
func (t tree) stream(ctx context.Context, to io.Writer, path string, v Version) error {
	filled := &holeFiller{ctx: ctx, to: to}
	sum, err := tree{root: t.root}.copyTo(ctx, filled, path, v.Size)
	if err == nil && sum != v.Sum {
		return errMoving
	} else if err == nil {
		_, err = filled.WriteAt(nil, v.Size)
	}
	return err
}

// holeFiller is an io.WriterAt for rising offsets.
type holeFiller struct {
	ctx context.Context
	to  io.Writer
	at  int64
}

func (h *holeFiller) WriteAt(p []byte, offset int64) (int, error) {
	for ; h.at < offset; h.at += blockSize {
		if _, err := h.to.Write(zeros[:min(blockSize, offset-h.at)]); cmp.Or(err, h.ctx.Err()) != nil {
			return 0, cmp.Or(err, h.ctx.Err())
		}
	}
	h.at = offset + int64(len(p))
	return h.to.Write(p)
}
