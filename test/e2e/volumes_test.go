//go:build e2e

package e2e

import (
	"testing"

	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// allowProjects lets containers mount what lies in two folders of the bed.
var allowProjects = files{configPath: `version = 1
[mounts]
allow = [{ path = "/var/lib/projects", writable = true }, { path = "/var/lib/reference" }]
`}

// folder makes a host folder that holds one file, "old".
func makeFolder(t *testing.T, b harness.Bed, path, owner, mode string) {
	t.Helper()
	b.Host(t, "mkdir -p "+path+"; cd "+path+"; echo old >old; chmod 644 old; chown -R "+owner+" .; chmod "+mode+" .")
}

func TestNamedVolumeKeepsItsFiles(t *testing.T) {
	b := newBed(t, nil)
	b.Sh("mkdir /data/folder; echo kept >/data/folder/file", "--volume=data:/data").OK(t)
	b.Sh("echo more >>/data/folder/file; cat /data/folder/file", "--volume=data:/data").Prints(t, "kept\nmore")
	b.Sh("touch /data/other", "--volume=data:/data:ro").Fails(t, "Read-only file system")
	b.Host(t, `cd "$(nerdctl volume inspect --format '{{.Mountpoint}}' data)"; test "$(stat -c %u folder/file)" != 0`)
}

func TestAnonymousVolumeIsWritable(t *testing.T) {
	b := newBed(t, nil)
	b.Sh("echo kept >/data/file; cat /data/file", "--volume=/data").Prints(t, "kept")
}

func TestFilesInAHostFolderBelongToItsOwner(t *testing.T) {
	b := newBed(t, allowProjects)
	// 0700 is what mktemp -d makes.
	for _, mode := range []string{"755", "700"} {
		path := "/var/lib/projects/" + mode
		makeFolder(t, b, path, "1000:1000", mode)
		b.Sh("cd /work; echo new >>old; mkdir made; touch made/file; chmod 600 old; cat old", "--volume="+path+":/work").Prints(t, "old\nnew")
		b.Exec(b.Idle(t, "--volume="+path+":/work"), "touch", "/work/by-exec").OK(t)
		assert.Equal(t, "the owners", b.Host(t, "find "+path+" -printf '%U:%G\\n' | sort -u"), "1000:1000")
	}
}

func TestHostEditsShowAtOnce(t *testing.T) {
	b := newBed(t, allowProjects)
	makeFolder(t, b, "/var/lib/projects/live", "1000:1000", "755")
	id := b.Idle(t, "--volume=/var/lib/projects/live:/work")
	b.Exec(id, "sh", "-c", "cat /work/*").Prints(t, "old")
	b.Host(t, "cd /var/lib/projects/live; umask 022; echo replaced >next; mv next old; echo added >other")
	b.Exec(id, "sh", "-c", "cat /work/*").Prints(t, "replaced\nadded")
}

func TestRootOwnedFolderIsNeverWritable(t *testing.T) {
	b := newBed(t, allowProjects)
	makeFolder(t, b, "/var/lib/projects/roots", "0:0", "755")
	b.Sh("true", "--volume=/var/lib/projects/roots:/work").Fails(t, "bellglass refused", "/var/lib/projects/roots", "root", "hint:")
	b.Sh("cat /work/old", "--volume=/var/lib/projects/roots:/work:ro").Prints(t, "old")
	assert.Equal(t, "the owner", b.Host(t, "stat -c %u /var/lib/projects/roots"), "0")
}

func TestRootsFilesInAHostFolderStayRoots(t *testing.T) {
	b := newBed(t, allowProjects)
	makeFolder(t, b, "/var/lib/projects/mixed", "1000:1000", "755")
	b.Host(t, "cd /var/lib/projects/mixed; echo private >roots; chmod 600 roots")
	b.Runc().Sh("cat /work/roots", "--volume=/var/lib/projects/mixed:/work").Prints(t, "private")
	b.Sh("cat /work/roots", "--volume=/var/lib/projects/mixed:/work").Fails(t, "Permission denied")
}

func TestReadOnlyAllowance(t *testing.T) {
	b := newBed(t, allowProjects)
	makeFolder(t, b, "/var/lib/reference", "1000:1000", "777")
	b.Sh("cat /work/old", "--volume=/var/lib/reference:/work:ro").Prints(t, "old")
	b.Sh("cat /old", "--volume=/var/lib/reference/old:/old:ro").Prints(t, "old")
	b.Sh("touch /work/new", "--volume=/var/lib/reference:/work").Fails(t, "bellglass refused", "host-mount: ")
	b.Host(t, "test ! -e /var/lib/reference/new")
}

func TestPathsThatLeaveAnAllowedFolderAreRefused(t *testing.T) {
	b := newBed(t, allowProjects)
	makeFolder(t, b, "/var/lib/projects/inside", "1000:1000", "755")
	makeFolder(t, b, "/var/lib/projects-private", "1000:1000", "755")
	b.Host(t, "cd /var/lib/projects; ln -s ../projects-private out; ln -s inside in; ln -s /var/lib/projects-private inside/out")

	for _, source := range []string{"projects/out", "projects/out/old", "projects/../projects-private", "projects-private"} {
		volume := "--volume=/var/lib/" + source + ":/work:ro"
		b.Runc().Sh("cat /work/old 2>/dev/null || cat /work", volume).Prints(t, "old")
		b.Sh("true", volume).Fails(t, "bellglass refused", "host-mount:")
	}
	b.Sh("cat /work/old", "--volume=/var/lib/projects/in:/work").Prints(t, "old")
	b.Sh("cat /work/out/old", "--volume=/var/lib/projects/inside:/work").Fails(t, "No such file")
}

// runsc opens a mount's source by name, and some of them only at the start.
func TestSourceSwappedAfterTheCheckIsNotFollowed(t *testing.T) {
	b := newBed(t, allowProjects)
	makeFolder(t, b, "/var/lib/projects/checked", "1000:1000", "755")
	b.Host(t, "mkdir -m 755 /var/lib/private; touch /var/lib/private/secret")
	a := newAPI(t, b)
	task := a.create(t, a.container(t, "swapped", "test -e /work/old && test ! -e /work/secret", oci.WithMounts([]specs.Mount{
		{Type: "bind", Source: "/var/lib/projects/checked", Destination: "/work", Options: []string{"rbind", "rw"}},
	})), cio.NullIO)
	b.Host(t, "cd /var/lib/projects; mv checked moved; ln -s /var/lib/private checked")
	assert.Equal(t, "the status", a.finish(t, task), 0)
	b.Host(t, "test -e /var/lib/projects/moved/old")
}

// containerd removes a bundle with all that it holds.
func TestHostFolderSurvivesAKilledShim(t *testing.T) {
	b := newBed(t, allowProjects)
	makeFolder(t, b, "/var/lib/projects/precious", "1000:1000", "755")
	b.Ctr("run", "--detach", "--null-io", "--runtime", b.Runtime,
		"--mount=type=bind,src=/var/lib/projects/precious,dst=/work,options=rbind:rw", busybox, "mounted", "sleep", "3600").OK(t)
	killShim(t, b, "mounted")
	b.NothingLeft(t)
	b.Host(t, "test -e /var/lib/projects/precious/old")
}
