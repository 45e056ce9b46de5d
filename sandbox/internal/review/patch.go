package review

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// A larger file is only named in a patch, and one above maxText goes in as binary.
const maxPatchedFile, maxText = 64 << 20, 8 << 20

// Lines says how a patch carries a change.
type Lines struct {
	Added, Removed int
	Binary         bool
	// Unpatched says what of it no patch can carry, if anything.
	Unpatched string
}

// side is one version of a file or a link, as git sees it. Its mode is empty where there is none.
type side struct {
	mode    string
	content []byte
}

func gitMode(v Version) string {
	switch {
	case v.Kind == Link:
		return "120000"
	case v.Kind != File:
		return ""
	case v.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// writePatch writes one change in git's format.
func writePatch(s *scanner, c *Change, name string, options *DiffOptions) (lines Lines, err error) {
	before, after := c.Before(), c.After()
	from, to := side{mode: gitMode(before)}, side{mode: gitMode(after)}
	isSame := before.Sum == after.Sum && before.Target == after.Target
	if before.Kind == after.Kind && before.Mode != after.Mode && from.mode == to.mode {
		lines.Unpatched = fmt.Sprintf("its mode, from %o to %o", before.Mode, after.Mode)
	}
	var out bytes.Buffer
	switch {
	case from.mode == "" && to.mode == "", isSame && from.mode == to.mode:
		return lines, nil
	case isSame:
		writeHeader(&out, name, from, to)
	case max(before.Size, after.Size) > maxPatchedFile:
		// git refuses this form, so nobody applies the patch and misses the file.
		lines.Binary, lines.Unpatched = true, fmt.Sprintf("its content, which is larger than %d MiB", maxPatchedFile>>20)
		writeHeader(&out, name, from, to)
		fmt.Fprintf(&out, "Binary files %s and %s differ\n", from.label("a/", name), to.label("b/", name))
	default:
		var failed error
		from.content, failed = s.base.content(s.ctx, c.Path, before)
		if to.content, err = s.view.content(s.ctx, c.Path, after); cmp.Or(failed, err) != nil {
			return lines, cmp.Or(failed, err)
		}
		hasBytes := options.Patch != nil && !options.NoBinary
		if from.mode != "" && to.mode != "" && before.Kind != after.Kind { // git knows no change of kind
			lines.write(&out, name, from, side{}, hasBytes)
			from = side{}
		}
		lines.write(&out, name, from, to, hasBytes)
	}
	if options.Patch != nil {
		_, err = out.WriteTo(options.Patch)
	}
	return lines, err
}

func writeHeader(out *bytes.Buffer, name string, from, to side) {
	fmt.Fprintf(out, "diff --git %s %s\n", quote("a/"+name), quote("b/"+name))
	switch {
	case from.mode == "":
		fmt.Fprintf(out, "new file mode %s\n", to.mode)
	case to.mode == "":
		fmt.Fprintf(out, "deleted file mode %s\n", from.mode)
	case from.mode != to.mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", from.mode, to.mode)
	}
}

func (l *Lines) write(out *bytes.Buffer, name string, from, to side, hasBytes bool) {
	writeHeader(out, name, from, to)
	isBinary := from.isBinary() || to.isBinary()
	// git applies a binary change only between whole IDs.
	width := 7
	if isBinary {
		width = 2 * sha1.Size
	}
	fmt.Fprintf(out, "index %s..%s", from.id()[:width], to.id()[:width])
	if from.mode == to.mode {
		out.WriteString(" " + to.mode)
	}
	out.WriteByte('\n')
	a, b := from.label("a/", name), to.label("b/", name)
	switch l.Binary = l.Binary || isBinary; {
	case isBinary && hasBytes:
		out.WriteString("GIT binary patch\n")
		writeLiteral(out, to.content)
		writeLiteral(out, from.content)
	case isBinary:
		fmt.Fprintf(out, "Binary files %s and %s differ\n", a, b)
	case len(from.content)+len(to.content) > 0:
		fmt.Fprintf(out, "--- %s\n+++ %s\n", endName(a), endName(b))
		// This diff takes n log n steps whatever the sandbox wrote, where Myers's can take n².
		_, hunks, _ := bytes.Cut(diff.Diff("a", from.content, "b", to.content), []byte("+++ b\n"))
		out.Write(hunks)
		l.Added, l.Removed = l.Added+bytes.Count(hunks, []byte("\n+")), l.Removed+bytes.Count(hunks, []byte("\n-"))
	}
}

func (s side) isBinary() bool { return len(s.content) > maxText || bytes.IndexByte(s.content, 0) >= 0 }

func (s side) id() string {
	if s.mode == "" {
		return strings.Repeat("0", 2*sha1.Size)
	}
	hash := sha1.New()
	_, _ = fmt.Fprintf(hash, "blob %d\x00%s", len(s.content), s.content) // a hash never fails
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (s side) label(prefix, name string) string {
	if s.mode == "" {
		return "/dev/null"
	}
	return quote(prefix + name)
}

// endName marks the end of a name that has spaces.
func endName(label string) string {
	if strings.Contains(label, " ") {
		return label + "\t"
	}
	return label
}

// quote writes a name as git does, in ASCII alone.
func quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		switch {
		case b == '"' || b == '\\':
			quoted.WriteString(`\` + string(b))
		case b < ' ' || b > '~':
			fmt.Fprintf(&quoted, `\%03o`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}

// writeLiteral writes content deflated, in lines of base 85 that each begin with their length.
func writeLiteral(out *bytes.Buffer, content []byte) {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	const lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var deflated bytes.Buffer
	writer := zlib.NewWriter(&deflated)
	_, _ = writer.Write(content) // a buffer never fails
	_ = writer.Close()
	fmt.Fprintf(out, "literal %d\n", len(content))
	for deflated.Len() > 0 {
		var line [len(lengths)]byte
		n, _ := deflated.Read(line[:])
		out.WriteByte(lengths[n-1])
		for i := 0; i < n; i += 4 {
			word := binary.BigEndian.Uint32(line[i:])
			for weight := uint32(85 * 85 * 85 * 85); weight > 0; weight /= 85 {
				out.WriteByte(digits[word/weight%85])
			}
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
