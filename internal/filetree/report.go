package filetree

import (
	"errors"
	"io"
)

// maxListed bounds the omissions that a Report names.
const maxListed = 100

// A copy leaves these out by design. Anything else that it omits is a failure.
var (
	errSpecial   = errors.New("it is a socket, a device or a pipe")
	errOutside   = errors.New("it is a link that does not stay inside the copy")
	errOldFolder = errors.New("it is a link to a folder that was there before the copy")
)

// Omission is an entry that was not copied.
type Omission struct{ Path, Reason string }

// Report is what became of a tree.
type Report struct {
	// Entries counts the files, folders and links that were copied, and Bytes their content.
	Entries, Bytes int64
	// Omitted counts all the others, and Omissions names the first.
	Omitted   int64
	Omissions []Omission
	// Failure is the first omission that is not by design, if any.
	Failure Omission
}

func (r *Report) omit(n *node, cause error) {
	r.Omitted++
	reason := bare(cause).Error()
	if r.Failure.Reason == "" && !n.isSpecial && cause != errOutside && cause != errOldFolder {
		r.Failure = Omission{n.path(), reason}
	}
	if len(r.Omissions) < maxListed {
		r.Omissions = append(r.Omissions, Omission{n.path(), reason})
	}
}

// Send writes the report for ReceiveReport.
func (r Report) Send(w io.Writer) error {
	e := newEncoder(w)
	for _, n := range []int64{r.Entries, r.Bytes, r.Omitted, int64(len(r.Omissions))} {
		e.number(n)
	}
	for _, omission := range append([]Omission{r.Failure}, r.Omissions...) {
		e.text(omission.Path[:min(len(omission.Path), maxPath)])
		e.text(omission.Reason)
	}
	return e.out.Flush()
}

// ReceiveReport reads a report from a stream that may be hostile.
func ReceiveReport(stream io.Reader) (Report, error) {
	d := newDecoder(stream)
	r := Report{Entries: d.upTo(MaxEntries), Bytes: d.upTo(MaxBytes), Omitted: d.upTo(MaxEntries)}
	listed := d.upTo(min(r.Omitted, maxListed))
	r.Failure = Omission{d.text(), d.text()}
	for range listed {
		r.Omissions = append(r.Omissions, Omission{d.text(), d.text()})
	}
	if d.err != nil {
		return Report{}, d.err
	}
	return r, nil
}
