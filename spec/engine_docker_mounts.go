package spec

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	dockerInit       = "/sbin/docker-init"
	dockerDefaultShm = "size=67108864"
	plainVolumeHint  = "use a volume with no driver and no options, --tmpfs, or an allowed host folder"
)

// AnonymousVolume is a folder of Docker's that a layer stands for, since
// nothing would bound the folder itself.
type AnonymousVolume struct {
	Source HostFile
	// Keeps has the layer written there when the container ends.
	Keeps bool
}

func (d *docker) classify(m specs.Mount, source HostFile) sourceKind {
	if kind, known := d.kinds[m.Destination+"\x00"+source.Path]; known {
		return kind
	}
	return d.plain.classify(m, source)
}

// know holds for one mount: the caller may bind the same source elsewhere.
func (d *docker) know(m specs.Mount, source string, kind sourceKind) {
	place, _ := d.Host.ResolveInImage(path.Join("/", m.Destination)) // filterMounts refuses one that fails
	d.kinds[place+"\x00"+source] = kind
}

// restateMount goes by Docker's record of who asked for a mount, never by the path alone.
func (d *docker) restateMount(m specs.Mount) (restated specs.Mount, keep bool) {
	asked, callers := d.config.MountPoints[m.Destination]
	switch {
	case m.Type != "bind":
		return m, callers || m.Destination != "/dev/shm" || m.Source != "shm" || !hasOption(m, dockerDefaultShm)
	case !callers:
		return d.restateOwnBind(m)
	case asked.Type == "volume":
		return d.restateVolume(m, asked)
	case asked.Type != "bind":
		d.refuse(wire.RuleMounts, "the mount at "+m.Destination+" has the type "+asked.Type, "use a volume, a tmpfs or an allowed host folder")
		return m, false
	}
	return m, d.avoidsData(m)
}

// restateOwnBind sees to the binds that Docker adds by itself.
func (d *docker) restateOwnBind(m specs.Mount) (restated specs.Mount, keep bool) {
	source, err := d.Host.Stat(m.Source)
	switch own, _ := below(d.dir, source.Path); {
	case err != nil:
	case slices.Equal(own, []string{"hosts"}), slices.Equal(own, []string{"mounts", "shm"}):
		// The sandbox has its own. Docker's names are for a network that it lacks.
		return m, false
	case slices.Equal(own, []string{"hostname"}), slices.Equal(own, []string{"resolv.conf"}):
		d.know(m, source.Path, engineFile)
		return m, true
	case m.Destination == dockerInit && source.UID == 0 && source.Mode.IsRegular() && source.Mode&0o027 == 0o005 && isReadOnly(m):
		d.know(m, source.Path, engineInit) // the daemon's settings chose it
		return m, true
	}
	return m, d.avoidsData(m)
}

// avoidsData refuses Docker's data, whatever a profile allows: it holds every
// container's files and environment, and the records that these rules trust.
func (d *docker) avoidsData(m specs.Mount) bool {
	source, _ := d.followLinks(m.Source)
	switch {
	case within(d.data, source):
		d.refuse(wire.RuleHostMount, "the mount at "+m.Destination+" is a part of Docker's own data", "mount a volume by its name")
	case within(source, d.data):
		d.refuse(wire.RuleHostMount, "the mount at "+m.Destination+" holds Docker's own data", "mount only the folder that the command needs")
	default:
		return true
	}
	return false
}

// restateVolume makes a volume that is really a bind into that bind.
func (d *docker) restateVolume(m specs.Mount, asked dockerMount) (restated specs.Mount, keep bool) {
	refuse := func(flaw, hint string) (specs.Mount, bool) {
		d.refuse(wire.RuleMounts, "the volume at "+m.Destination+" "+flaw, hint)
		return m, false
	}
	if asked.Driver != "local" || !isFileName(asked.Name) {
		return refuse("has the driver "+asked.Driver, plainVolumeHint)
	}
	dir, subpath := filepath.Join(d.data, "volumes", asked.Name), path.Join("/", asked.Spec.VolumeOptions.Subpath)
	var options struct{ MountType, MountOpts, MountDevice string }
	if err := readJSON(d.Host, filepath.Join(dir, "opts.json"), &options); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return refuse("has options that cannot be read", plainVolumeHint)
	}
	switch own := (specs.Mount{Options: strings.Split(options.MountOpts, ",")}); {
	case hasOption(own, "bind", "rbind") && filepath.IsAbs(options.MountDevice):
		m.Source, m.Options = filepath.Join(options.MountDevice, subpath), slices.Clone(m.Options)
		if isReadOnly(own) {
			m.Options = append(m.Options, "ro")
		}
		if isNoexec(own) {
			m.Options = append(m.Options, "noexec")
		}
		return m, d.avoidsData(m)
	case options.MountType+options.MountOpts+options.MountDevice != "":
		return refuse("is a mount of the type "+options.MountType, plainVolumeHint)
	}
	top, err := d.Host.Stat(filepath.Join(dir, "_data"))
	m.Source = filepath.Join(top.Path, subpath)
	source, _ := d.Host.Stat(m.Source)
	switch {
	case err != nil || !within(top.Path, source.Path):
		return refuse("is missing, or its subpath leads out of it", "create it again, or name a folder in it")
	case d.Host.BoundFrom(top.Path, top.Path):
		return refuse("is in use by another sandbox, or has something mounted on it", "share only a volume that has a name of your own, and no options")
	case len(asked.Name) != 64 || strings.Trim(asked.Name, "0123456789abcdef") != "" || subpath != "/" || isReadOnly(m):
		if d.know(m, source.Path, engineVolume); !isReadOnly(m) && source.Mode.IsDir() {
			d.result.Docker.Volumes = append(d.result.Docker.Volumes, source)
		}
	default:
		d.know(m, source.Path, imageVolume)
		place, _ := d.Host.ResolveInImage(m.Destination)
		d.anonymous[place] = &AnonymousVolume{source, !d.host.AutoRemove || asked.Spec.Source != "" || len(d.host.VolumesFrom) > 0}
	}
	return m, true
}

// sharesWithDocker reports whether docker cp would look for scratch on the host.
func (h *hardening) sharesWithDocker(place string) bool {
	return h.result.Docker != nil && (h.result.Docker.SharesRoot || h.anonymous[place] != nil)
}

// wantAnonymous makes Docker's volumes layers also inside another mount, as
// node_modules often is, and under a read-only root. It returns the other volumes.
func (h *hardening) wantAnonymous(volumes []string) []string {
	return slices.DeleteFunc(volumes, func(dir string) bool {
		if h.anonymous[dir] == nil || !h.Profile.Scratch.Layered() || h.obstacle(dir) != "" {
			return false
		}
		if top := h.covering(dir); top != nil {
			for _, b := range h.result.Binds {
				if b.Target != top.Source {
					continue
				}
				// runsc would follow it, and could so put the layer over a system folder.
				place := filepath.Join(b.Source.Path, strings.TrimPrefix(dir, top.Destination))
				if resolved, _ := h.followLinks(place); resolved != place {
					h.refuse(wire.RuleMounts, "the place of the volume at "+dir+" is a link in the mount above it", "remove the link, or the volume")
				}
			}
		}
		h.wishes = append(h.wishes, wish{dir, "a volume with no name"})
		return true
	})
}
