package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// ParseCPUs reads a number of cores, such as "0.5" or, as in Kubernetes, "500m".
func ParseCPUs(text string) (float64, error) {
	number, thousandths := strings.CutSuffix(strings.ToLower(strings.TrimSpace(text)), "m")
	if number = strings.TrimSpace(number); thousandths {
		number += "e-3"
	}
	cpus, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(cpus) || math.IsInf(cpus, 0) || cpus < 0 {
		return 0, fmt.Errorf("%s is not a number of CPUs", fault.Quote(text))
	}
	return cpus, nil
}
