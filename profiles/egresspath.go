package profiles

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// separators end a segment for some servers and not for others.
	separators = "/\\;?#\x00"
	// maxDecodings is how many servers in a row are taken to decode a path.
	maxDecodings = 4
)

// reading is the worst that servers can make of one segment of a path.
type reading struct {
	// ups counts the steps upwards that it may hold.
	ups int
	// descends is set if it is at least one step down for all, and isSingle if exactly one.
	descends, isSingle bool
}

// readSegment allows for servers that end a name at a NUL, and for those that skip it.
func readSegment(raw string) reading {
	found := readDecoded(raw, unescape)
	skipping := readDecoded(raw, func(text string) string { return strings.ReplaceAll(unescape(text), "\x00", "") })
	return reading{max(found.ups, skipping.ups), found.descends && skipping.descends, found.isSingle && skipping.isSingle}
}

func readDecoded(text string, decode func(string) string) reading {
	for round := 0; ; round++ {
		decoded := norm.NFKC.String(shorten(decode(text)))
		if decoded == text {
			break
		}
		if text = decoded; round == maxDecodings {
			return reading{ups: math.MaxInt16}
		}
	}
	// Some servers skip blanks, control codes and what is not UTF-8.
	visible := strings.Map(func(r rune) rune {
		if r != 0 && (unicode.IsSpace(r) || unicode.IsControl(r) || r == unicode.ReplacementChar) {
			return -1
		}
		return r
	}, text)
	var found reading
	for piece := range strings.FieldsFuncSeq(visible, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if strings.Trim(piece, ".") == "" {
			found.ups += len(piece) - 1
		}
	}
	first := visible[:strings.IndexAny(visible+"/", separators)]
	found.descends = found.ups == 0 && strings.Trim(first, ".") != ""
	found.isSingle = found.descends && first == visible && !strings.ContainsFunc(text, unicode.IsControl)
	return found
}

// staysBelow reports whether no server can read segments as leading above their start.
func staysBelow(segments []string) bool {
	depth := 0
	for _, raw := range segments {
		found := readSegment(raw)
		if depth -= found.ups; depth < 0 {
			return false
		}
		if found.descends {
			depth++
		}
	}
	return true
}

// unescape decodes %XX and %uXXXX, and leaves any other percent sign.
func unescape(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "%")
		if out.WriteString(before); !found {
			return out.String()
		}
		text = after
		if len(after) >= 5 && (after[0] == 'u' || after[0] == 'U') {
			if code, err := strconv.ParseUint(after[1:5], 16, 16); err == nil {
				out.WriteRune(rune(code))
				text = after[5:]
				continue
			}
		}
		if code, err := strconv.ParseUint(after[:min(2, len(after))], 16, 8); err == nil && len(after) >= 2 {
			out.WriteByte(byte(code))
			text = after[2:]
		} else {
			out.WriteByte('%')
		}
	}
}

// shorten reads the overlong spellings of ASCII that lax decoders of UTF-8 accept.
func shorten(text string) string {
	for _, longer := range [][2]string{{"\xf0\x80", "\xe0"}, {"\xe0\x80", "\xc0"}, {"\xe0\x81", "\xc1"}} {
		text = strings.ReplaceAll(text, longer[0], longer[1])
	}
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i]&0xfe == 0xc0 && i+1 < len(text) {
			if meant := text[i]&1<<6 | text[i+1]&0x3f; strings.IndexByte(separators+".%", meant) >= 0 {
				out = append(out, meant)
				i++
				continue
			}
		}
		out = append(out, text[i])
	}
	return string(out)
}
