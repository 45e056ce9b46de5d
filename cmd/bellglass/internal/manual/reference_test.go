package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	bellglass "github.com/bellglass/bellglass/cmd/bellglass/internal/cli"
)

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(page), reference(rootOf(bellglass.App()))); diff != "" {
		t.Errorf("docs/cli.md is stale: run `make cli-reference`\n%s", diff)
	}
}

func TestDescriptionKeepsTextAndCodeAsTyped(t *testing.T) {
	got := description("Give *.DOMAIN or <ID>.\nExample:\n  run '*.a'\n  run b\nDone.")
	if want := "Give \\*.DOMAIN or \\<ID>.\nExample:\n\n    run '*.a'\n    run b\n\nDone."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
