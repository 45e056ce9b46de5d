package sandbox

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEndsAreCutBetweenCharacters(t *testing.T) {
	for offset := range 4 {
		whole := strings.Repeat("a", offset) + strings.Repeat("😀", 400_000) + strings.Repeat("z", offset)
		kept := ends{limit: minMaxOutput}
		for rest := whole; rest != ""; rest = rest[min(len(rest), 4099):] {
			kept.add([]byte(rest[:min(len(rest), 4099)]))
		}
		lines := strings.Split(kept.String(), "\n")
		head, note, tail := lines[0], lines[1], lines[2]
		size := len(head) + len(tail)
		if !utf8.ValidString(head) || !utf8.ValidString(tail) || !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) ||
			size > minMaxOutput || size <= minMaxOutput-2*utf8.UTFMax || note != fmt.Sprintf("[bellglass: %d bytes left out]", len(whole)-size) {
			t.Errorf("at offset %d, kept %q", offset, lines)
		}
		if held := cap(kept.head) + cap(kept.tail); held > minMaxOutput {
			t.Errorf("%d bytes are held", held)
		}
	}
}
