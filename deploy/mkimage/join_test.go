package main

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// archiveFor packs a program that is an ELF header and no more.
func archiveFor(t *testing.T, machine elf.Machine) string {
	t.Helper()
	header := elf.Header64{Machine: uint16(machine), Version: uint32(elf.EV_CURRENT)}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	content, err := binary.Append(nil, binary.LittleEndian, header)
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(t.TempDir(), "bellglass")
	if err := os.WriteFile(program, content, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := run("bellglass:1", program+".tar", false, []string{program}); err != nil {
		t.Fatal(err)
	}
	return program + ".tar"
}

func TestJoinServesEachArchitectureItsOwnImage(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := parseTag(server.Listener.Addr().String()+"/bellglass:1", true)
	if err != nil {
		t.Fatal(err)
	}
	amd64, arm64 := archiveFor(t, elf.EM_X86_64), archiveFor(t, elf.EM_AARCH64)

	if err := join(tag.String(), []string{amd64, amd64}); err == nil || !strings.Contains(err.Error(), "both for amd64") {
		t.Errorf("two archives for one architecture: %v", err)
	}
	if err := join(tag.String(), []string{amd64, arm64}); err != nil {
		t.Fatal(err)
	}
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		if err != nil {
			t.Fatal(err)
		}
		if config, err := image.ConfigFile(); err != nil || config.Architecture != architecture {
			t.Errorf("a node on %s gets %+v, %v", architecture, config, err)
		}
	}
}
