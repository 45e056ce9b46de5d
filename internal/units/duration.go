package units

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bellglass/bellglass/internal/fault"
)

// Day is 24 hours.
const Day = 24 * time.Hour

var timeUnits = map[time.Duration][]string{
	time.Nanosecond:  {"ns"},
	time.Microsecond: {"us", "µs", "μs"},
	time.Millisecond: {"ms"},
	time.Second:      {"s", "sec", "secs", "second", "seconds"},
	time.Minute:      {"m", "min", "mins", "minute", "minutes"},
	time.Hour:        {"h", "hr", "hrs", "hour", "hours"},
	Day:              {"d", "day", "days"},
}

// ParseDuration reads a length of time such as "90s", "1h30m", "1 hour 30 min"
// or "2d". A bare number counts seconds. It is never below zero.
func ParseDuration(text string) (time.Duration, error) {
	invalid := fmt.Errorf("%s is not a length of time", fault.Quote(text))
	rest := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "+")
	if _, unit := splitNumber(rest); unit == "" {
		rest += "s"
	}
	var total float64
	for rest != "" {
		number, after := splitNumber(rest)
		rest = strings.TrimLeftFunc(after, unicode.IsLetter)
		amount, err := strconv.ParseFloat(number, 64)
		unit := timeUnit(after[:len(after)-len(rest)])
		if total += amount * float64(unit); err != nil || unit == 0 || total >= math.MaxInt64 {
			return 0, invalid
		}
	}
	return time.Duration(math.Round(total)), nil
}

func timeUnit(name string) time.Duration {
	for unit, names := range timeUnits {
		if slices.Contains(names, name) {
			return unit
		}
	}
	return 0
}

// FormatDuration spells a length of time without its zeros: "1h", not "1h0m0s".
func FormatDuration(length time.Duration) string {
	text := strings.Replace(length.String(), "m0s", "m", 1)
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
