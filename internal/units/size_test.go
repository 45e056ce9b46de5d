package units

import (
	"strings"
	"testing"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]Size{
		"512m": 512 * MiB, "512Mi": 512 * MiB, "512MiB": 512 * MiB, "512MB": 512 * MiB, " 512 mib ": 512 * MiB,
		"1.5g": 1536 * MiB, ".5G": 512 * MiB, "64k": 64 * KiB, "2T": 2 * TiB, "4096": 4096, "100B": 100, "0": 0,
		"010k": 10 * KiB, "0.0001k": 1,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not a size", "big": "not a size", "-1m": "not a size", "1.2.3m": "not a size", ".": "not a size",
		"512mbit": "unknown unit", "1e3": "unknown unit", "0x10": "unknown unit", "1,5g": "comma", "1.5": "whole number",
		"9999999999999999999999T": "more than 1024TiB",
	} {
		if _, err := ParseSize(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseSize(%q): got %v, want %q", text, err, want)
		}
	}
}

func TestSizeString(t *testing.T) {
	for size, want := range map[Size]string{0: "0B", 1000: "1000B", 512 * MiB: "512MiB", 1536 * MiB: "1536MiB", 2 * GiB: "2GiB"} {
		if got := size.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
