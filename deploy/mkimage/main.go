// Command mkimage packs static programs into the installer's image, and writes
// it as an archive or pushes it. It also joins the archives of several
// architectures under one name. It needs no container engine.
package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// programDir is where the chart expects the programs.
const programDir = "/bellglass"

func main() {
	imageName := flag.String("name", "", "the image's full `NAME`, such as registry.example.com/bellglass:1")
	out := flag.String("out", "", "write an archive to `FILE`, for ctr images import")
	push := flag.Bool("push", false, "push it, with the credentials of docker login or nerdctl login")
	joining := flag.Bool("join", false, "push the archives that are named, one for each architecture, as one image")
	flag.Parse()
	var err error
	if *joining {
		err = join(*imageName, flag.Args())
	} else {
		err = run(*imageName, *out, *push, flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
}

func run(imageName, out string, push bool, programs []string) error {
	if len(programs) == 0 || out == "" && !push {
		return errors.New("usage: mkimage -name NAME [-out FILE] [-push] PROGRAM-OR-FOLDER [MORE]")
	}
	tag, err := parseTag(imageName, push)
	if err != nil {
		return err
	}
	image, err := build(programs)
	if err != nil {
		return err
	}
	if out != "" {
		if err := errors.Join(os.MkdirAll(filepath.Dir(out), 0o755), tarball.WriteToFile(out, tag, image)); err != nil {
			return err
		}
	}
	if push {
		if err := remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return err
		}
	}
	digest, err := image.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return err
}

func parseTag(imageName string, push bool) (name.Tag, error) {
	// With no default registry, a short name cannot send the image somewhere public.
	tag, err := name.NewTag(imageName, name.WithDefaultRegistry(""))
	if err == nil && push && tag.RegistryStr() == "" {
		err = fmt.Errorf("%q names no registry: give the whole name, as in IMAGE=registry.example.com/bellglass:1", imageName)
	}
	return tag, err
}

// build gives the same image for the same programs: it records no time or owner.
func build(programs []string) (v1.Image, error) {
	var layerText bytes.Buffer
	archive := tar.NewWriter(&layerText)
	var architectures []string
	for _, program := range programs {
		err := filepath.WalkDir(program, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			architecture, err := staticArchitecture(content)
			if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			architectures = append(architectures, architecture)
			relative, err := filepath.Rel(filepath.Dir(program), file)
			if err != nil {
				return err
			}
			header := &tar.Header{Name: path.Join(programDir, relative)[1:], Mode: 0o755, Size: int64(len(content))}
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
			_, err = archive.Write(content)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if architectures = slices.Compact(architectures); len(architectures) != 1 {
		return nil, fmt.Errorf("the programs must be for one architecture, not %v", architectures)
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(layerText.Bytes())), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architectures[0], RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{programDir + "/bellglass"},
			// With --host-root, the installer finds the node's programs by this PATH.
			Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func staticArchitecture(program []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", fmt.Errorf("not a Linux program: %w", err)
	}
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("it is linked dynamically, and the image has no C library: build it with CGO_ENABLED=0")
	}
	switch file.Machine {
	case elf.EM_X86_64:
		return "amd64", nil
	case elf.EM_AARCH64:
		return "arm64", nil
	}
	return "", fmt.Errorf("gVisor does not run on %v", file.Machine)
}
