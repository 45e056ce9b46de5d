package safetext

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// JSON escapes what an encoder leaves as it is, but a terminal obeys: DEL, the
// C1 controls and changes of direction. The value stays the same.
func JSON(encoded []byte) []byte {
	safe := make([]byte, 0, len(encoded))
	for len(encoded) > 0 {
		r, width := utf8.DecodeRune(encoded)
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, encoded[:width]...)
		}
		encoded = encoded[width:]
	}
	return safe
}
