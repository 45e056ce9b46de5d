package review

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"fmt"
)

const (
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lineLengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// writeLiteral writes one side of a binary patch, deflated, without holding it in memory.
func writeLiteral(out *bufio.Writer, s side) (err error) {
	_, _ = fmt.Fprintf(out, "literal %d\n", s.size) // out keeps its first error
	lines := &base85{out: out}
	deflater := zlib.NewWriter(lines)
	if s.size > 0 {
		err = s.stream(deflater)
	}
	return cmp.Or(err, deflater.Close(), lines.drain(1), out.WriteByte('\n'))
}

// base85 writes lines that each begin with their length.
type base85 struct {
	out     *bufio.Writer
	pending bytes.Buffer
}

func (b *base85) Write(p []byte) (int, error) {
	b.pending.Write(p)
	return len(p), b.drain(len(lineLengths))
}

// drain writes lines while at least so many bytes are pending.
func (b *base85) drain(least int) error {
	for b.pending.Len() >= least {
		var raw [len(lineLengths)]byte
		n, _ := b.pending.Read(raw[:])
		line := append(b.out.AvailableBuffer(), lineLengths[n-1])
		for i := 0; i < n; i += 4 {
			word := binary.BigEndian.Uint32(raw[i:])
			for weight := uint32(85 * 85 * 85 * 85); weight > 0; weight /= 85 {
				line = append(line, base85Digits[word/weight%85])
			}
		}
		if _, err := b.out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return nil
}
