//go:build e2e

package images

import (
	"strconv"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestMissingWorkingFolderIsMade(t *testing.T) {
	const script, want = "touch file; ls $PWD/*", "/not/in/image/file"
	bothSides(t, func(t *testing.T, s side) {
		s.run(busybox, script, "--workdir=/not/in/image").Prints(t, want)
		s.CtrRun("--cwd=/not/in/image", busybox.Name, "made", "sh", "-ec", script).Prints(t, want)
	})
	daemon.Run("bellglass", "run", "--workdir=/not/in/image", busybox.Name, "sh", "-ec", script).Prints(t, want)
}

func TestCodeInHomeSandboxIsSeen(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(sandboxHome, ". /home/sandbox/code.sh").Prints(t, "seen")
		s.run(sandboxHome, ". /home/sandbox/code.sh", "--user=4321").Prints(t, "seen")
	})
}

// homes has an image that runs as root, and one with a user of its own.
var homes = map[string]harness.Image{"/root": node, "/home/node": nodeUser}

// openVolume makes one that any user can write, as runc needs.
func (s side) openVolume(t *testing.T) string {
	t.Helper()
	volume := s.volume(t)
	if s.Runtime == harness.Runc {
		s.run(busybox, "touch /v/used; chmod 777 /v", "--volume="+volume+":/v").OK(t)
	}
	return volume
}

func TestStateUnderTheHomeLandsOnItsVolume(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		for home, image := range homes {
			volume := s.openVolume(t)
			mount := "--volume=" + volume + ":" + home + "/.agent"
			s.run(image, "mkdir -p ~/.agent; echo state >~/.agent/s", mount).OK(t)
			assert.Equal(t, "the state kept from "+home, s.kept(t, volume, "s"), "state\n")
			s.run(image, "cat ~/.agent/s", mount).Prints(t, "state")
		}
	})
}

func TestMountBelowTheHomeLeavesItsParentsWritable(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		for home, image := range homes {
			// runc makes the missing parents as root.
			if s.Runtime == harness.Runc && image.Config.User != "" {
				continue
			}
			volume := s.openVolume(t)
			s.run(image, "mkdir ~/.config/other; echo set >~/.config/agent/s; ls ~/.config",
				"--volume="+volume+":"+home+"/.config/agent").Prints(t, "agent\nother")
			assert.Equal(t, "the setting kept from "+home, s.kept(t, volume, "s"), "set\n")
		}
	})
}

func TestDeclaredVolumeIsTheUsers(t *testing.T) {
	const script = "chmod 700 /data; touch /data/file; stat -c %a /data"
	bothSides(t, func(t *testing.T, s side) { s.run(dataVolume, script).Prints(t, "700") })
	daemon.Run("bellglass", "run", dataVolume.Name, "sh", "-ec", script).Prints(t, "700")
}

func TestRunAndVarAreWritable(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(node, `screen -Dm touch /tmp/screened; ls /tmp/screened
			echo 1 >/run/app.pid; mkdir /var/cache/app; echo cached >/var/cache/app/file; echo logged >>/var/log/dpkg.log
			cat /var/run/app.pid /var/cache/app/file; tail -n1 /var/log/dpkg.log; head -n1 /var/log/dpkg.log | grep -vc logged`).
			Prints(t, "/tmp/screened\n1\ncached\nlogged\n1")
	})
}

func TestOneVolumeAtTwoPlaces(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		volume := s.volume(t)
		s.run(busybox, "echo shared >/a/file; cat /b/file", "--volume="+volume+":/a", "--volume="+volume+":/b").Prints(t, "shared")
	})
}

func (s side) mebibytesInTmp(t *testing.T, flags ...string) int {
	t.Helper()
	size, err := strconv.Atoi(s.run(busybox, "echo $(($(stat -fc '%b * %S' /tmp) >> 20))", flags...).OK(t))
	assert.NoError(t, err)
	return size
}

func TestExplicitTmpfsSizeWins(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		flags := words{"--memory=512m", "--tmpfs=/tmp:size=64m"}
		assert.Equal(t, "the MiB in /tmp", s.mebibytesInTmp(t, flags...), 64)
		s.run(busybox, "fallocate -l 63M /tmp/a; echo fits; fallocate -l 2M /tmp/b", flags...).Fails(t, "fits", "No space left")
	})
}

func TestScratchGrowsWithMemory(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(busybox, "fallocate -l 600M /tmp/large", "--memory=4g").OK(t)
	})
}

func TestInitFlag(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(node, "cat /proc/1/comm", "--init").Prints(t, "tini")
	})
}

func TestImageAsAMount(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		mount := "--mount=type=image,source=" + sandboxHome.Name + ",target=/mnt"
		s.run(busybox, ". /mnt/home/sandbox/code.sh; touch /mnt/tmp/new", mount).Fails(t, "seen", "Read-only file system")
	})
}
