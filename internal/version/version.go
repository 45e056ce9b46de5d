// Package version holds the release that a binary was built from.
package version

// Version is stamped by the build:
//
//	-ldflags "-X github.com/bellglass/bellglass/internal/version.Version=v1.2.3"
var Version = "devel"
