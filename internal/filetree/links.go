package filetree

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// node is an entry of the stream, and what became of it.
type node struct {
	entry
	parent   *node
	children map[string]*node
	// length is that of its path below the top.
	length int
	// isCopied is set once it stands in the destination.
	isCopied, isSpecial bool
	// isNew is set on a folder that this copy made, and so holds nothing older.
	isNew bool
	// identity is a folder's.
	identity identity
	// isSettled is set on a link once it is being judged. leadsTo is then nil unless it was copied.
	isSettled bool
	leadsTo   *node
}

// nowhere is where a link leads if nothing is there.
var nowhere = &node{}

// names leads to n from the destination's folder.
func (n *node) names() (names []string) {
	for ; n != nil; n = n.parent {
		names = append(names, n.name)
	}
	slices.Reverse(names)
	return names
}

func (n *node) path() string { return path.Join(n.names()...) }

// settle makes a link, after all those that it leads through.
func (u *unpacker) settle(ctx context.Context, link *node) {
	if link.isSettled || u.mustStop(ctx, link) {
		return
	}
	link.isSettled = true
	end := nowhere
	if !u.inSandbox {
		end = u.follow(ctx, link)
	}
	var err error
	switch {
	case u.mustStop(ctx, link):
		return
	case end == nil:
		err = errOutside
	case end.kind == kindFolder && !end.isNew && !u.isThere(link):
		// It would open a way to the user's own files, for a link that dangles too.
		err = errOldFolder
	default:
		err = u.writeLink(u.reopen(link.parent), link.entry)
	}
	if u.conclude(link, err); err == nil {
		link.leadsTo = end
	}
}

// isThere reports whether the destination has the same link already.
func (u *unpacker) isThere(link *node) bool {
	f := u.reopen(link.parent)
	if f.err != nil {
		return false
	}
	text := make([]byte, len(link.text)+1)
	n, err := unix.Readlinkat(f.fd, link.name, text)
	return err == nil && string(text[:n]) == link.text
}

// follow returns where a link would lead, or nil unless that is a part of this
// copy. What lay in the destination before is no part of it.
func (u *unpacker) follow(ctx context.Context, link *node) *node {
	if path.IsAbs(link.text) {
		return nil
	}
	// A later copy can repoint a link or replace a file, but never a folder. So
	// only after folders is it certain where ".." leads.
	at, onlyFolders := link.parent, true
	for name := range strings.SplitSeq(link.text, "/") {
		switch {
		case at == nil, name == ".." && !onlyFolders:
			return nil
		case name == "..":
			at = at.parent
		case name == "" || name == ".":
		case at.kind != kindFolder:
			at = nowhere
		default:
			next := at.children[name]
			onlyFolders = onlyFolders && next != nil && next.kind == kindFolder && next.isCopied
			at = u.step(ctx, at, name, next)
		}
	}
	return at
}

// step goes from a folder to one of its names, which the stream brought as next, or not at all.
func (u *unpacker) step(ctx context.Context, dir *node, name string, next *node) *node {
	switch {
	case next != nil && next.kind == kindLink:
		u.settle(ctx, next)
		return next.leadsTo
	case next != nil && next.isCopied:
		return next
	}
	var stat unix.Stat_t
	if f := u.reopen(dir); f.err == nil && errors.Is(unix.Fstatat(f.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW), unix.ENOENT) {
		return nowhere
	}
	return nil
}

// reopen returns a folder of the tree, until the next call. With nil, it is the one that holds the tree.
func (u *unpacker) reopen(dir *node) folder {
	if dir == nil {
		return u.root
	}
	if dir == u.lastNode {
		return u.last
	}
	u.last.close()
	u.last, u.lastNode = u.root.child("."), dir
	for _, name := range dir.names() {
		u.walked++
		next := u.last.child(name)
		u.last.close()
		u.last = next
	}
	if u.last.err == nil && identityOf(u.last.stat) != dir.identity {
		u.last.err = errChanged
	}
	return u.last
}
