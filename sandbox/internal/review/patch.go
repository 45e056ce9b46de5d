package review

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// git applies no patch of more than maxPatchedFile, so a larger file is only named. One above maxText goes in as binary.
const maxPatchedFile, maxText = 1 << 30, 8 << 20

// Lines says how a patch carries a change.
type Lines struct {
	Added, Removed int
	Binary         bool
	// Unpatched says what of it no patch can carry, if anything.
	Unpatched string
}

// side is one version of a file or a link, as git sees it. Its mode is empty where there is none.
type side struct {
	mode string
	size int64
	// content is read only up to maxText. stream writes any.
	content []byte
	stream  func(io.Writer) error
}

func sideOf(ctx context.Context, t tree, name string, v Version) (s side, err error) {
	if v.Size > maxText {
		return side{mode: gitMode(v), size: v.Size, stream: func(w io.Writer) error { return t.stream(ctx, w, name, v) }}, nil
	}
	content, err := t.content(ctx, name, v)
	return side{gitMode(v), v.Size, content, func(w io.Writer) error { _, err := w.Write(content); return err }}, err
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
	if changed := before.Mode ^ after.Mode; before.Kind == after.Kind && changed != 0 && (from.mode == to.mode || changed&^0o111 != 0) {
		lines.Unpatched = fmt.Sprintf("its mode, from %o to %o", before.Mode, after.Mode)
	} else if before.Kind != after.Kind && after.Mode&0o022 != 0 {
		lines.Unpatched = fmt.Sprintf("its mode, %o, which lets others write", after.Mode)
	}
	out := bufio.NewWriter(cmp.Or(options.Patch, io.Discard)) // Flush reports write errors
	switch {
	case from.mode == "" && to.mode == "", isSame && from.mode == to.mode:
		return lines, nil
	case isSame:
		writeHeader(out, name, from, to)
	case max(before.Size, after.Size) > maxPatchedFile:
		// git refuses this form, so nobody applies the patch and misses the file.
		lines.Binary, lines.Unpatched = true, fmt.Sprintf("its content, which is larger than %d GiB", maxPatchedFile>>30)
		writeHeader(out, name, from, to)
		_, _ = fmt.Fprintf(out, "Binary files %s and %s differ\n", from.label("a/", name), to.label("b/", name))
	default:
		var failed error
		from, failed = sideOf(s.ctx, s.base, c.Path, before)
		if to, err = sideOf(s.ctx, s.view, c.Path, after); cmp.Or(failed, err) != nil {
			return lines, cmp.Or(failed, err)
		}
		hasBytes := options.Patch != nil && !options.NoBinary
		if from.mode != "" && to.mode != "" && before.Kind != after.Kind { // git knows no change of kind
			err = lines.write(out, name, from, side{}, hasBytes)
			from = side{}
		}
		err = cmp.Or(err, lines.write(out, name, from, to, hasBytes))
	}
	return lines, cmp.Or(err, out.Flush(), s.ctx.Err())
}

func writeHeader(out *bufio.Writer, name string, from, to side) {
	_, _ = fmt.Fprintf(out, "diff --git %s %s\n", quote("a/"+name), quote("b/"+name))
	switch {
	case from.mode == "":
		_, _ = fmt.Fprintf(out, "new file mode %s\n", to.mode)
	case to.mode == "":
		_, _ = fmt.Fprintf(out, "deleted file mode %s\n", from.mode)
	case from.mode != to.mode:
		_, _ = fmt.Fprintf(out, "old mode %s\nnew mode %s\n", from.mode, to.mode)
	}
}

func (l *Lines) write(out *bufio.Writer, name string, from, to side, hasBytes bool) error {
	writeHeader(out, name, from, to)
	isBinary := from.isBinary() || to.isBinary()
	a, b := from.label("a/", name), to.label("b/", name)
	if l.Binary = l.Binary || isBinary; isBinary && !hasBytes {
		_, _ = fmt.Fprintf(out, "Binary files %s and %s differ\n", a, b)
		return nil
	}
	// git applies a binary change only between whole IDs.
	width := 7
	if isBinary {
		width = 2 * sha1.Size
	}
	fromID, failed := from.id()
	toID, err := to.id()
	if err = cmp.Or(failed, err); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "index %s..%s", fromID[:width], toID[:width])
	if from.mode == to.mode {
		_, _ = fmt.Fprint(out, " "+to.mode)
	}
	_, _ = fmt.Fprintln(out)
	switch {
	case isBinary:
		_, _ = fmt.Fprintln(out, "GIT binary patch")
		return cmp.Or(writeLiteral(out, to), writeLiteral(out, from))
	case from.size+to.size > 0:
		// This diff takes n log n steps whatever the sandbox wrote, where Myers's can take n².
		_, hunks, _ := bytes.Cut(diff.Diff("a", from.content, "b", to.content), []byte("+++ b\n"))
		_, _ = fmt.Fprintf(out, "--- %s\n+++ %s\n%s", endName(a), endName(b), hunks)
		l.Added, l.Removed = l.Added+bytes.Count(hunks, []byte("\n+")), l.Removed+bytes.Count(hunks, []byte("\n-"))
	}
	return nil
}

func (s side) isBinary() bool { return s.size > maxText || bytes.IndexByte(s.content, 0) >= 0 }

func (s side) id() (string, error) {
	if s.mode == "" {
		return strings.Repeat("0", 2*sha1.Size), nil
	}
	hash := sha1.New()
	_, _ = fmt.Fprintf(hash, "blob %d\x00", s.size)
	err := s.stream(hash)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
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
