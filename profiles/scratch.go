package profiles

import (
	"slices"
	"strconv"

	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/internal/units"
)

// Scratch says where a sandbox can write, and how much.
type Scratch struct {
	// Exec lets programs be run from writable mounts.
	Exec bool
	// A zero Room means no such mount; without Home, /tmp is the home. Tmp is never zero.
	Tmp, Home, VarTmp, Shm Room
	// Tmpfs is the size of each tmpfs that the caller asks for and, unless it
	// Grows, the ceiling on a size that the caller gives. It is never zero.
	Tmpfs Room
	// EmptyDir is the size of the tmpfs that replaces a pod's disk-backed
	// emptyDir. Zero leaves it on the node's disk, unbounded.
	EmptyDir units.Size
	// Layers bounds all that is written to the image's writable folders.
	Layers Room
	// Writable names folders that become writable even where Layered is false.
	Writable []string
	// Disk, unless zero, is the room on disk that takes the place of Tmp, Home,
	// VarTmp and Layers.
	Disk units.Size
}

// Layered reports whether an image's usual folders become writable. Without
// Exec that takes a size, since the programs in them would stop working.
func (s Scratch) Layered() bool { return s.Layers.Size > 0 && (s.Exec || !s.Layers.Grows) }

// Room is the size of some scratch.
type Room struct {
	Size units.Size
	// Grows marks "auto", where Size is for a sandbox of up to autoMemory.
	Grows bool
}

const (
	auto = "auto"
	// onDisk is the value of empty_dir that leaves an emptyDir where kubelet put it.
	onDisk     = "disk"
	autoMemory = 2 * units.GiB
)

// AutoLayers is the room of layers = "auto".
var AutoLayers = Room{Size: 768 * units.MiB, Grows: true}

// For returns the size in a sandbox with that much memory.
func (r Room) For(memory units.Size) units.Size {
	if !r.Grows || memory <= autoMemory {
		return r.Size
	}
	return min(memory, units.MaxSize) / (autoMemory / units.MiB) * (r.Size / units.MiB)
}

func (s *Scratch) read(v value) error {
	if layers, set := v.lookup("layers"); set && layers.is(none) {
		s.Writable = nil
	}
	return keys{
		"exec":      boolean(&s.Exec),
		"tmp":       room(&s.Tmp, 512*units.MiB, ""),
		"home":      room(&s.Home, 512*units.MiB, none),
		"var_tmp":   room(&s.VarTmp, 128*units.MiB, none),
		"shm":       room(&s.Shm, 64*units.MiB, none),
		"tmpfs":     room(&s.Tmpfs, 512*units.MiB, ""),
		"layers":    room(&s.Layers, AutoLayers.Size, none),
		"empty_dir": size(&s.EmptyDir, minScratch, onDisk),
		"disk":      size(&s.Disk, minDisk, none),
		"writable":  s.readWritable,
	}.table(v)
}

// room reads a size, zeroWord, or "auto", which starts from autoSize.
func room(target *Room, autoSize units.Size, zeroWord string) reader {
	return func(v value) error {
		if *target = (Room{autoSize, v.is(auto)}); target.Grows {
			return nil
		}
		return size(&target.Size, minScratch, zeroWord)(v)
	}
}

func (s *Scratch) readWritable(v value) error {
	var more []string
	if err := listOf(&more, absolutePath)(v); err != nil {
		return err
	}
	for _, dir := range more {
		if !slices.Contains(s.Writable, dir) {
			s.Writable = append(s.Writable, dir)
		}
	}
	if len(s.Writable) > maxWritable {
		return v.fail("name a folder that holds several of them", "more than %d folders, with the inherited ones", maxWritable)
	}
	return nil
}

// render leaves out the later keys where they are as in the default profile,
// so that a profile which sets none of them keeps its digest.
func (s Scratch) render(set func(key, text string)) {
	set("exec", strconv.FormatBool(s.Exec))
	set("tmp", s.Tmp.toml())
	set("home", s.Home.toml())
	set("var_tmp", s.VarTmp.toml())
	set("shm", s.Shm.toml())
	set("tmpfs", s.Tmpfs.toml())
	set("empty_dir", tomlSize(s.EmptyDir, onDisk))
	if s.Layers != AutoLayers {
		set("layers", s.Layers.toml())
	}
	if len(s.Writable) > 0 {
		set("writable", tomlNames(s.Writable))
	}
	if s.Disk > 0 {
		set("disk", tomlSize(s.Disk, none))
	}
}

func (r Room) toml() string {
	if r.Grows {
		return tomltext.Quote(auto)
	}
	return tomlSize(r.Size, none)
}
