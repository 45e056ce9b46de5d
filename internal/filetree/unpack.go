package filetree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// The most that one copy carries. A sandbox can make a sparse file of any size.
const (
	MaxBytes   = 4 << 30
	MaxEntries = 200_000
	// maxText bounds the paths and the links' targets together.
	maxText = MaxEntries * 256
)

// maxWalk bounds the folders that finish opens. A short link can lead far down.
var maxWalk = MaxEntries * 20

var (
	errTooLarge = errors.New("one copy carries at most 4 GiB and 200,000 files")
	errTooDeep  = errors.New("too many of its links and folders lie or lead too deep for one copy")
)

// Unpack writes the tree from a stream that may be hostile. It writes only at the
// destination, through no link, and a file gets its name only once it is whole.
// An entry that cannot be copied is in the report; an error means that the copy
// stopped, and says where. ctx ends only the work that follows the stream.
//
// A new entry gets its mode less the umask, and root gives it to the owner of
// its folder. A file that is replaced keeps its owner and its mode.
func Unpack(ctx context.Context, r io.Reader, to Destination) (Report, error) {
	u := &unpacker{decoder: newDecoder(r), inSandbox: to.InSandbox, written: map[identity]bool{}}
	top := &node{entry: u.entry()}
	switch {
	case u.err != nil:
		return Report{}, fmt.Errorf("no files came: %w", u.err)
	case top.kind == kindLink && !to.InSandbox:
		return Report{}, errors.New("it is a link, whose target is no part of the copy")
	case top.kind == kindEnd || top.kind == kindOmitted:
		return Report{}, errMalformed
	}
	var dir string
	var err error
	if u.root, dir, top.name, err = to.open(top.kind == kindFolder); err != nil {
		return Report{}, err
	}
	defer u.root.close()
	if top.name != "." {
		u.root.sweep()
	}
	u.add(u.root, top)
	u.finish(ctx)
	switch {
	case u.err == nil:
		return u.report, nil
	case u.at == top:
		return u.report, &fs.PathError{Op: "write", Path: path.Join(dir, top.name), Err: u.err}
	}
	return u.report, fmt.Errorf("stopped at %s, so what comes after it is missing too: %w", path.Join(dir, u.at.path()), u.err)
}

// UnpackContent passes on the content of a tree that is one file.
func UnpackContent(r io.Reader, content io.Writer) (Report, error) {
	u := &unpacker{decoder: newDecoder(r)}
	if top := u.entry(); u.err == nil && top.kind != kindFile {
		return Report{}, errors.New("it is a folder or a link, and a stream carries one file")
	} else if top.size > MaxBytes {
		return Report{}, errTooLarge
	}
	if err := u.receive(content); err != nil {
		return Report{}, err
	}
	return Report{Entries: 1, Bytes: u.bytes}, nil
}

// unpacker stops at its decoder's error.
type unpacker struct {
	*decoder
	root      folder
	inSandbox bool
	report    Report
	// at is the latest entry.
	at *node
	// These count against the limits.
	entries, texts, walked int
	bytes                  int64

	written map[identity]bool
	// These wait for finish. A folder comes after those in it.
	links, newFolders []*node
	last              folder
	lastNode          *node
}

// add reads all that belongs to n, even if f cannot take it.
func (u *unpacker) add(f folder, n *node) {
	u.at, u.entries, u.texts = n, u.entries+1, u.texts+n.length+len(n.text)
	switch {
	case u.entries > MaxEntries || u.texts > maxText || n.size > MaxBytes-u.bytes:
		u.fail(errTooLarge)
	case n.kind == kindOmitted:
		n.isSpecial = n.text == errSpecial.Error()
		u.report.omit(n, errors.New(n.text))
	case n.kind == kindFolder:
		u.addFolder(f, n)
	case n.kind == kindFile:
		u.addFile(f, n)
	case f.err != nil:
		u.conclude(n, f.err)
	default:
		u.links = append(u.links, n)
	}
}

func (u *unpacker) addFile(f folder, n *node) {
	before, isRead := u.bytes, false
	err := u.writeFile(f, n.entry, func(file io.Writer) error {
		isRead = true
		return u.receive(file)
	})
	if u.conclude(n, err); err == nil {
		u.report.Bytes += u.bytes - before
	} else if !isRead && u.err == nil {
		_ = u.receive(io.Discard) // it is omitted already
	}
}

// receive reads a file's content to its end. A write that fails stops the copy:
// mostly the disk is full.
func (u *unpacker) receive(file io.Writer) error {
	for chunk := u.chunk(); len(chunk) > 0; chunk = u.chunk() {
		if u.bytes += int64(len(chunk)); u.bytes > MaxBytes {
			u.fail(errTooLarge)
		} else if _, err := file.Write(chunk); err != nil {
			u.fail(bare(err))
		}
	}
	if reason := u.text(); reason != "" {
		return errors.New(reason)
	}
	return u.err
}

func (u *unpacker) addFolder(parent folder, n *node) {
	f, isNew := parent.addFolder(n.name, n.mode)
	defer f.close()
	if n.identity, n.children = identityOf(f.stat), map[string]*node{}; f.err == nil && u.written[n.identity] {
		f.err = errClash
	}
	if u.conclude(n, f.err); f.err == nil {
		u.written[n.identity] = true
	}
	for u.err == nil {
		it := u.entry()
		if it.kind == kindEnd {
			break
		}
		child := &node{entry: it, parent: n, length: n.length + 1 + len(it.name)}
		if !isName(it.name) || n.children[it.name] != nil || child.length >= maxPath && it.kind != kindOmitted {
			u.fail(fmt.Errorf("the entry %.200q is out of place", it.name))
			break
		}
		n.children[it.name] = child
		u.add(f, child)
	}
	if n.isNew = isNew && f.err == nil; n.isNew {
		u.newFolders = append(u.newFolders, n)
	}
}

func isName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// conclude records what became of an entry. Without its top there is no copy.
func (u *unpacker) conclude(n *node, err error) {
	switch n.isCopied = err == nil; {
	case err == nil:
		u.report.Entries++
	case n.parent == nil:
		u.fail(bare(err))
	default:
		if u.report.omit(n, err); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			u.fail(err)
		}
	}
}

// finish makes the links, which need the whole tree to be judged, and then gives
// folders the times and modes that a new entry would have changed or run into.
func (u *unpacker) finish(ctx context.Context) {
	for _, link := range u.links {
		u.settle(ctx, link)
	}
	for _, n := range u.newFolders {
		if u.mustStop(ctx, n) {
			break
		}
		if err := u.reopen(n).finish(n.entry); err != nil {
			u.report.Entries--
			u.conclude(n, err)
		}
	}
	u.last.close()
}

// mustStop reports whether finish may not go on to n, and then stops the copy there.
func (u *unpacker) mustStop(ctx context.Context, n *node) bool {
	err := ctx.Err()
	if u.walked > maxWalk {
		err = errTooDeep
	}
	if err != nil && u.err == nil {
		u.at, u.err = n, err
	}
	return err != nil
}
