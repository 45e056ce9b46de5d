package spec

import (
	"cmp"
	"path"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
)

// spareHome is the home of a user whose image gives it none.
const spareHome = "/home/" + sandboxName

// chooseHome gives the user the home that it would have under runc wherever
// that can be written, so that dotfiles load and a volume under ~ is used.
func chooseHome(h *hardening) {
	h.result.home = "/tmp"
	if h.result.Role == Pause {
		return
	}
	homes, room := h.imageHomes(), h.Profile.Scratch.Home
	spare, ok := h.resolveDestination(spareHome)
	if !ok || h.sealed.isSystem(spare) && len(homes) == 0 {
		return
	} else if h.sealed.isSystem(spare) {
		spare = homes[0]
	}
	own := cmp.Or(append(homes, spare)...)
	if !h.holdsVolume(own) && h.holdsVolume(spare) {
		own = spare
	}
	if room.Size > 0 && h.layered() && h.obstacle(own) == "" {
		h.result.home = own
		for _, dir := range append(homes, own) {
			h.want(dir, "the home")
		}
		return
	}
	switch {
	case h.holdsVolume(own):
		h.result.home = own
		// root's private files were out of the user's reach in any case.
		mode, _, _ := h.Host.LstatInImage(own)
		closed := h.in.Process.User.UID == 0 && mode&0o001 == 0
		if h.covering(own) == nil && (closed || h.Host.ImageDirIsEmpty(own)) {
			h.addEmptyHome(own, room)
		}
	case room.Size > 0 && h.Host.ImageDirIsEmpty(spare):
		if h.result.home = spare; !h.mounted(spare) {
			h.addEmptyHome(spare, room)
		}
	}
}

// imageHomes are HOME and the asked user's entry in /etc/passwd, where they can serve.
func (h *hardening) imageHomes() (homes []string) {
	asked := []string{h.askedEnv("HOME")}
	h.conceal(asked[0], "HOME")
	passwd, _ := h.Host.ResolveInImage("/etc/passwd")
	content, _ := h.Host.ReadImageFile(passwd)
	if users := parseEntries(content, 7); users.find(h.in.Process.User.UID) >= 0 {
		asked = append(asked, users[users.find(h.in.Process.User.UID)][5])
	} else if h.in.Process.User.UID == 0 {
		asked = append(asked, "/root")
	}
	for _, dir := range asked {
		resolved, err := h.Host.ResolveInImage(dir)
		if err == nil && path.IsAbs(dir) && dir != "/nonexistent" && !h.sealed.isSystem(resolved) && h.canBeFolder(resolved) {
			homes = append(homes, resolved)
		}
	}
	return homes
}

// holdsVolume reports whether the caller has a writable bind at or under dir.
func (h *hardening) holdsVolume(dir string) bool {
	return slices.ContainsFunc(h.out.Mounts, func(m specs.Mount) bool {
		return m.Type == "bind" && hasOption(m, "rw") && within(dir, m.Destination)
	})
}

// addEmptyHome makes a home with no layer. Without room it only leads to the
// mounts in it. runsc would make their parents root's, so each gets scratch too.
func (h *hardening) addEmptyHome(home string, room profiles.Room) {
	if room.Size == 0 {
		h.addSignpost(home)
		return
	}
	s := h.scratchOf(home, room, 0o700)
	s.movable = true
	h.scratch = append(h.scratch, s)
	for _, m := range h.out.Mounts {
		for dir := path.Dir(m.Destination); dir != home && within(home, dir); dir = path.Dir(dir) {
			if h.covering(dir) == nil && !h.mounted(dir) && h.Profile.Scratch.Disk == 0 {
				h.scratch = append(h.scratch, h.scratchOf(dir, room, 0o755))
			}
		}
	}
}
