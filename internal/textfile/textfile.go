// Package textfile reads text as people's tools save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// Normalize undoes what editors and shells do to a text file: UTF-16, a byte
// order mark, and other systems' line ends.
func Normalize(data []byte) []byte {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		data = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		data = fromUTF16(data, binary.BigEndian)
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if !bytes.Contains(data, []byte("\n")) {
		return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	// A lone CR stays an error here: it could hide a setting from a reader
	// whose editor shows it as part of a comment.
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	if len(data)%2 != 0 {
		return data // cut short: the parser reports it
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}
