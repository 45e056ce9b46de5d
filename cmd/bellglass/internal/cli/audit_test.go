package cli

import (
	"testing"
	"time"
)

func TestParseSince(t *testing.T) {
	now := time.Date(2026, 1, 31, 14, 0, 0, 0, time.FixedZone("east", 3600))
	for text, ago := range map[string]time.Duration{
		"10m": 10 * time.Minute, " 1H30M": 90 * time.Minute, "2d": 48 * time.Hour, "2026-01-31": 14 * time.Hour,
		"2026-01-31 13:30": 30 * time.Minute, "2026-01-31T13:59:59": time.Second, "2026-01-31T12:00:00Z": time.Hour,
	} {
		if got, ok := parseSince(text, now); !ok || now.Sub(got) != ago {
			t.Errorf("%q: got %v and %t, want %v ago", text, got, ok, ago)
		}
	}
	for _, text := range []string{"", "10", "-5m", "d", "yesterday", "2026-02-31"} {
		if got, ok := parseSince(text, now); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
