package units

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "0.5": 500 * time.Millisecond, "0": 0, "+5s": 5 * time.Second, " 5M ": 5 * time.Minute, "250ms": 250 * time.Millisecond,
		"1h30m": 90 * time.Minute, "1 hour 30 min": 90 * time.Minute, "1.5h": 90 * time.Minute, "2d": 48 * time.Hour,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %s, %v; want %s", text, got, err, want)
		}
		if again, err := ParseDuration(FormatDuration(want)); again != want || err != nil {
			t.Errorf("%s is written %q, which reads as %s, %v", want, FormatDuration(want), again, err)
		}
	}
	for _, text := range []string{"", "soon", "-5s", "1h30", "1,5h", "5 parsecs", "NaN", "h", "300000d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %s", text, got)
		}
	}
}

func TestParseCPUs(t *testing.T) {
	for text, want := range map[string]float64{"2": 2, "0.5": 0.5, "500m": 0.5, " 10 M": 0.01} {
		if got, err := ParseCPUs(text); got != want || err != nil {
			t.Errorf("ParseCPUs(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "m", "-1", "NaN", "inf", "0,5", "two"} {
		if got, err := ParseCPUs(text); err == nil {
			t.Errorf("ParseCPUs(%q) = %v", text, got)
		}
	}
}
