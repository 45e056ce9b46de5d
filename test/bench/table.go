package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A table divides its last column by each of the others.
type table struct {
	columns []string
	rows    []row
	// note judges what no ratio can.
	note string
}

// A row is one measurement, with a cell for each column.
type row struct {
	title, unit string
	cells       []cell
	targets     targets
}

// targets holds, by column, the highest ratio that is aimed for.
type targets map[string]float64

type cell struct {
	samples []float64
	// wrong counts the runs that gave the wrong output or exit status.
	wrong int
}

func newTable(contenders []contender) (t table) {
	for _, c := range contenders {
		t.columns = append(t.columns, c.name)
	}
	return t
}

// merge adds t, as more rows of the last table if that has the same columns.
func merge(tables []table, t table) []table {
	if last := len(tables) - 1; last >= 0 && slices.Equal(tables[last].columns, t.columns) {
		tables[last].rows = append(tables[last].rows, t.rows...)
		return tables
	}
	return append(tables, t)
}

// percentile uses the nearest rank, so it is always a value that was measured.
func (c cell) percentile(p float64) float64 {
	sorted := slices.Sorted(slices.Values(c.samples))
	return sorted[int(math.Ceil(p/100*float64(len(sorted))))-1]
}

func (c cell) format(unit string) string {
	text := fmt.Sprintf("%.1f %s", c.samples[0], unit)
	if len(c.samples) > 1 {
		text = fmt.Sprintf("%.0f %s (%.0f)", c.percentile(50), unit, c.percentile(95))
	}
	if c.wrong > 0 {
		text += fmt.Sprintf(", %d wrong", c.wrong)
	}
	return text
}

// ratio is rounded as it is printed, so that a verdict never contradicts its figure.
func (r row) ratio(column int) float64 {
	return math.Round(100*r.cells[len(r.cells)-1].percentile(50)/r.cells[column].percentile(50)) / 100
}

func (t table) peers() []string { return t.columns[:len(t.columns)-1] }

func (t table) render() string {
	var text strings.Builder
	line := func(columns []string) { text.WriteString("| " + strings.Join(columns, " | ") + " |\n") }

	header := append([]string{""}, t.columns...)
	for _, peer := range t.peers() {
		header = append(header, "Ratio to "+peer)
	}
	line(header)
	line(append([]string{"---"}, slices.Repeat([]string{"---:"}, len(header)-1)...))

	for _, r := range t.rows {
		columns := []string{r.title}
		for _, c := range r.cells {
			columns = append(columns, c.format(r.unit))
		}
		for i, peer := range t.peers() {
			ratio := fmt.Sprintf("%.2f", r.ratio(i))
			if target, set := r.targets[peer]; set && r.ratio(i) > target {
				ratio += fmt.Sprintf(", **misses** %.2f", target)
			} else if set {
				ratio += fmt.Sprintf(", meets %.2f", target)
			}
			columns = append(columns, ratio)
		}
		line(columns)
	}
	if t.note != "" {
		text.WriteString("\n" + t.note + "\n")
	}
	return text.String()
}
