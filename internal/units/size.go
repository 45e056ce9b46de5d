// Package units reads sizes, lengths of time and numbers of CPUs, in one way
// for files, flags and variables.
package units

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// Size is a number of bytes.
type Size int64

// Units of Size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB

	// MaxSize is the largest that ParseSize takes.
	MaxSize = 1024 * TiB
)

var sizeUnits = []struct {
	name string
	size Size
}{{"TiB", TiB}, {"GiB", GiB}, {"MiB", MiB}, {"KiB", KiB}}

// String spells s exactly, in the largest unit that divides it: "512MiB".
func (s Size) String() string {
	for _, unit := range sizeUnits {
		if s != 0 && s%unit.size == 0 {
			return strconv.FormatInt(int64(s/unit.size), 10) + unit.name
		}
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

// ParseSize reads a size such as "512m", "512Mi", "512 MB" or "1.5GiB". As in
// nerdctl and Docker, every unit is a power of 1024 and letter case does not
// matter. A bare number counts bytes.
func ParseSize(text string) (Size, error) {
	number, unitName := splitNumber(text)
	if strings.HasPrefix(unitName, ",") {
		return 0, fmt.Errorf("%s has a comma, which could mark decimals or thousands", fault.Quote(text))
	}
	amount, ok := parseDecimal(number)
	if !ok {
		return 0, fmt.Errorf("%s is not a size", fault.Quote(text))
	}
	unit, ok := sizeUnit(unitName)
	if !ok {
		return 0, fmt.Errorf("unknown unit %s in %s; the units are KiB, MiB, GiB and TiB", fault.Quote(unitName), fault.Quote(text))
	}
	if unit == 1 && !amount.IsInt() {
		return 0, fmt.Errorf("%s is not a whole number of bytes", fault.Quote(text))
	}
	amount.Mul(amount, big.NewRat(int64(unit), 1))
	if amount.Cmp(big.NewRat(int64(MaxSize), 1)) > 0 {
		return 0, errors.New(fault.Quote(text) + " is more than " + MaxSize.String())
	}
	// Rounding up keeps a tiny size from becoming zero, which means no limit.
	bytes := Size(new(big.Int).Quo(amount.Num(), amount.Denom()).Int64())
	if !amount.IsInt() {
		bytes++
	}
	return bytes, nil
}

func sizeUnit(name string) (Size, bool) {
	name = strings.ToLower(name)
	if name == "" || name == "b" || name == "bytes" {
		return 1, true
	}
	for _, unit := range sizeUnits {
		letter := strings.ToLower(unit.name[:1])
		switch name {
		case letter, letter + "b", letter + "i", letter + "ib":
			return unit.size, true
		}
	}
	return 0, false
}

// splitNumber splits "1.5 GiB" into "1.5" and "GiB".
func splitNumber(text string) (number, rest string) {
	text = strings.TrimSpace(text)
	rest = strings.TrimLeft(text, "0123456789.")
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

func parseDecimal(number string) (*big.Rat, bool) {
	const maxDigits = 32
	if len(number) > maxDigits {
		return nil, false
	}
	return new(big.Rat).SetString(number)
}
