package main

import (
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// join pushes an index, from which each node takes the image for its own architecture.
func join(imageName string, archives []string) error {
	if len(archives) == 0 {
		return errors.New("usage: mkimage -name NAME -join ARCHIVE [MORE]")
	}
	tag, err := parseTag(imageName, true)
	if err != nil {
		return err
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	taken := map[string]string{}
	for _, archive := range archives {
		image, err := tarball.ImageFromPath(archive, nil)
		if err != nil {
			return fmt.Errorf("%s: %w", archive, err)
		}
		config, err := image.ConfigFile()
		if err != nil {
			return fmt.Errorf("%s: %w", archive, err)
		}
		if other := taken[config.Architecture]; other != "" {
			return fmt.Errorf("%s and %s are both for %s: give one archive for each architecture", other, archive, config.Architecture)
		}
		taken[config.Architecture] = archive
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return err
}
