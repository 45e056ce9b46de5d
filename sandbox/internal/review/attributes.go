package review

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/hostpath"
)

const (
	accessACL, defaultACL = "system.posix_acl_access", "system.posix_acl_default"
	// maxAttribute is the kernel's limit on a value, and on a list of names.
	maxAttribute = 64 << 10
)

// attribute is an extended attribute of the user's own entry. None of the sandbox's is ever applied.
type attribute struct {
	Name  Path   `json:"name"`
	Value []byte `json:"value"`
}

// attributes leaves out those that grant rights or vouch for the content, which the kernel drops at a write too.
func (t tree) attributes(name string) (all []attribute) {
	place, err := aside.Open(t.root, name, unix.O_PATH)
	if err != nil {
		return nil
	}
	defer func() { _ = place.Close() }()
	list := buffers.Get().(*[32 * blockSize]byte)
	defer buffers.Put(list)
	n, _ := unix.Listxattr(hostpath.OfDescriptor(place.Fd()), list[:maxAttribute]) // a filesystem may have none
	for key := range strings.SplitSeq(string(list[:max(n, 0)]), "\x00") {
		if strings.HasPrefix(key, "user.") || strings.HasPrefix(key, "system.") || key == "security.selinux" {
			if value, found := t.attribute(name, key); found {
				all = append(all, attribute{Path(key), []byte(value)})
			}
		}
	}
	return all
}

// giveAttributes keeps those of an entry that is replaced, and gives a new one the ACL of its
// own place. It must come before the draft's mode, which sets the ACL's mask.
func (m *mover) giveAttributes(each *move, draft string) error {
	wanted := each.Attributes
	if each.now.Kind == each.to.Kind { // the user may have set some since an apply
		wanted = m.part.host.attributes(each.name)
	} else if each.Before.Kind != each.to.Kind {
		wanted = nil
		if acl, found := m.part.host.attribute(m.nearestPlace(each.name), defaultACL); found {
			if wanted = []attribute{{accessACL, []byte(acl)}}; each.to.Kind == Dir {
				wanted = append(wanted, attribute{defaultACL, []byte(acl)})
			}
		}
	}
	// A draft has inherited these from the top of the folder, if at all.
	_, _ = unix.Removexattr(draft, accessACL), unix.Removexattr(draft, defaultACL)
	for _, isACL := range []bool{false, true} { // an ACL can take away the right to set the others
		for _, a := range wanted {
			if isACL != strings.HasPrefix(string(a.Name), "system.") {
				continue
			}
			// A policy may forbid a label, and then gives its own.
			if err := unix.Setxattr(draft, string(a.Name), a.Value, 0); err != nil && (a.Name != "security.selinux" || errors.Is(err, unix.ENOSPC)) {
				return fmt.Errorf("its attribute %s: %w", a.Name, err)
			}
		}
	}
	return nil
}

func originalName(s step) string { return "inode-" + strconv.FormatUint(s.SharedInode, 10) }

// keepOriginals links each file that has other names among the copies, so that an undo can
// join it to them again. An apply never writes through such a file: they may lie anywhere.
func (m *mover) keepOriginals() {
	for _, each := range m.moves {
		if each.SharedInode == 0 || each.now.Inode != each.SharedInode || m.toward != applying {
			continue
		}
		if file, err := m.part.host.open(each.name); err == nil {
			// Across filesystems there is only the copy.
			_ = unix.Linkat(unix.AT_FDCWD, hostpath.OfDescriptor(file.Fd()), int(m.copies.root.Fd()), originalName(each.step), unix.AT_SYMLINK_FOLLOW)
			_ = file.Close()
		}
	}
}

// draftOriginal reports whether it could bring back the very file, as it was.
func (m *mover) draftOriginal(drafts tree, name string, each *move) bool {
	kept := originalName(each.step)
	return m.toward == undoing && each.SharedInode != 0 && m.copies.sum(m.ctx, kept, m.copies.look(kept)).Version == each.to &&
		unix.Linkat(int(m.copies.root.Fd()), kept, int(drafts.root.Fd()), name, 0) == nil
}
