package spec_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func publishing(t *testing.T, from engine, profile string) *container {
	c := newContainer(t, from, profile)
	c.Profile.Ports = []profiles.Port{{Host: netip.MustParseAddrPort("127.0.0.1:8080"), Inside: 80}}
	return c
}

func TestPortsChangeTheNetworkAndLocalhost(t *testing.T) {
	for want, c := range map[bool]*container{true: publishing(t, ctr, profiles.Default), false: newContainer(t, ctr, profiles.Default)} {
		r := c.mustHarden(t)
		network := specs.LinuxNamespace{Type: specs.NetworkNamespace, Path: spec.NetworkPath(c.Bundle)}
		expect(t, "the shim's network", slices.Contains(r.Spec.Linux.Namespaces, network), want)
		expect(t, "the change", strings.Contains(fmt.Sprint(r.Changes), "published port 80 on 127.0.0.1:8080"), want)
		expect(t, "localhost is IPv4 alone", !strings.Contains(fileAt(t, r, "/etc/hosts"), "::1\tlocalhost"), want)
	}
}

func TestPortsThatCouldNotWorkAreRefused(t *testing.T) {
	for why, c := range map[string]*container{"a pod cannot": publishing(t, pause, profiles.Default), "denies IP sockets": publishing(t, ctr, "strict")} {
		_, refusal := c.harden(t)
		assert.Contains(t, fmt.Sprint(refusal), why)
	}
}
