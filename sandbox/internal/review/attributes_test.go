package review

import (
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

// aclFor lets one more user read, with the mode 644.
func aclFor(uid uint32) []byte {
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][2]uint32{{1 | 6<<16, 0}, {2 | 4<<16, uid}, {4, 0}, {16 | 4<<16, 0}, {32 | 4<<16, 0}} {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, e[0]), e[1])
	}
	return acl
}

func TestAttributesStay(t *testing.T) {
	r := newRig(t)
	r.sh(r.host, project)
	acl := aclFor(uint32(os.Getuid()))
	for _, name := range []string{"top", "old", "old/a"} {
		assert.NoError(t, unix.Setxattr(r.host+"/"+name, "user.mine", []byte(name), 0))
	}
	assert.NoError(t, unix.Setxattr(r.host+"/top", accessACL, acl, 0))
	assert.NoError(t, unix.Setxattr(r.host+"/src", defaultACL, acl, 0))
	host, err := openTree(r.host)
	assert.NoError(t, err)
	defer host.close()
	of := func(name string) string { return fmt.Sprint(host.attributes(name)) }
	top, before := of("top"), of("top")+of("old")+of("old/a")

	r.start().sandbox("echo theirs >top; gone old; mkdir src; touch src/new; chmod 644 top src/new")
	assert.NoError(t, unix.Setxattr(r.upper+"/top", "user.theirs", nil, 0))
	r.apply()
	assert.Equal(t, "those of a replaced file", of("top"), top)
	_, inherits := host.attribute("src/new", accessACL)
	assert.Equal(t, "whether a new file has its folder's ACL", inherits, true)
	r.undo()
	assert.Equal(t, "those after an undo", of("top")+of("old")+of("old/a"), before)
	assert.Equal(t, "how many the file has", len(host.attributes("top")), 2)
}

func TestUndoJoinsHardLinksAgain(t *testing.T) {
	r := started(t, "echo mine >a; ln a b; ln a ../outside")
	r.sandbox("echo theirs >a; gone b")
	for range 2 {
		r.apply()
		assert.Equal(t, "the files", r.user("cat a ../outside"), "theirs\nmine")
		r.undo()
		assert.Equal(t, "their names", r.user("stat -c %h a b ../outside"), "3\n3\n3")
	}
	r.user("echo more >>a")
	assert.Equal(t, "the conflicts", pathsOf(r.diff(DiffOptions{}).Conflicts), "a b")
}
