// Package textfile reads text as people's tools save it.
package textfile

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Normalize undoes what editors and shells do to a text file: UTF-16, a byte
// order mark, and other systems' line ends.
func Normalize(data []byte) []byte {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither decoder can fail
	// A tool that takes a mark for text writes its own in front.
	data = bytes.TrimLeft(data, "\ufeff")
	if !bytes.Contains(data, []byte("\n")) {
		return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	// A lone CR stays an error here: it could hide a setting from a reader
	// whose editor shows it as part of a comment.
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}
