package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A row is one measurement, with a cell for each contender.
type row struct {
	title, unit string
	cells       []cell
}

type cell struct {
	samples []float64
	// wrong counts the runs that gave the wrong output or exit status.
	wrong int
	// unusable is set, with no samples, if the command did not work at all.
	unusable bool
}

// percentile uses the nearest rank, so it is always a value that was measured.
func (c cell) percentile(p float64) float64 {
	sorted := slices.Sorted(slices.Values(c.samples))
	return sorted[int(math.Ceil(p/100*float64(len(sorted))))-1]
}

func (c cell) format(unit string) string {
	if c.unusable {
		return "no output"
	}
	text := fmt.Sprintf("%.1f %s", c.samples[0], unit)
	if len(c.samples) > 1 {
		text = fmt.Sprintf("%.0f %s (%.0f)", c.percentile(50), unit, c.percentile(95))
	}
	if c.wrong > 0 {
		text += fmt.Sprintf(", %d wrong", c.wrong)
	}
	return text
}

func render(rows []row) string {
	var table strings.Builder
	line := func(columns []string) { table.WriteString("| " + strings.Join(columns, " | ") + " |\n") }
	ours := len(contenders) - 1

	header := []string{""}
	for _, c := range contenders {
		header = append(header, c.name)
	}
	for _, peer := range contenders[:ours] {
		header = append(header, "Ratio to "+peer.name)
	}
	line(header)
	line(append([]string{"---"}, slices.Repeat([]string{"---:"}, len(header)-1)...))

	for _, r := range rows {
		columns := []string{r.title}
		for _, c := range r.cells {
			columns = append(columns, c.format(r.unit))
		}
		for _, peer := range r.cells[:ours] {
			ratio := "none"
			if !peer.unusable {
				ratio = fmt.Sprintf("%.2f", r.cells[ours].percentile(50)/peer.percentile(50))
			}
			columns = append(columns, ratio)
		}
		line(columns)
	}
	return table.String()
}
