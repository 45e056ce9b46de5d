package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Read calls visit with each record of a log, until it returns false. It
// skips, and counts, lines that are no record, such as one that a crash tore.
func Read(log io.Reader, visit func(Record) bool) (damaged int, err error) {
	return scan(log, func(r Record, _ []byte) bool { return visit(r) })
}

func scan(log io.Reader, visit func(r Record, line []byte) bool) (damaged int, err error) {
	// A small buffer, since a search opens thousands of logs.
	in := bufio.NewReader(log)
	var line []byte
	for {
		part, err := in.ReadSlice('\n')
		for line = append(line[:0], part...); errors.Is(err, bufio.ErrBufferFull); {
			if part, err = in.ReadSlice('\n'); len(line) <= maxLine {
				line = append(line, part...)
			}
		}
		tooLong := len(line) > maxLine
		if err != nil && !errors.Is(err, io.EOF) {
			return damaged, err
		}
		var r Record
		var invalid error
		if !tooLong {
			invalid = json.Unmarshal(line, &r)
		}
		switch {
		case r.Version > FormatVersion:
			return damaged, fmt.Errorf("the log has format version %d, and this bellglass reads %d; upgrade bellglass", r.Version, FormatVersion)
		case invalid == nil && r.Version > 0:
			if err != nil { // the file's last line lacks its end
				line = append(line, '\n')
			}
			if !visit(r, line) {
				return damaged, nil
			}
		case len(line) > 2: // more than a line's end
			damaged++
		}
		if err != nil {
			return damaged, nil
		}
	}
}
