package main

import (
	"encoding/xml"
	"slices"
	"testing"
)

var example = table{columns: []string{"a", "b", "ours"}, rows: []row{
	{"time <1>", "ms", []cell{{samples: []float64{30, 10, 20}}, {samples: []float64{80, 90, 70}, wrong: 2}, {samples: []float64{400, 40, 39}}}, targets{"a": 1.2, "b": 0.5}},
	{"memory", "MiB", []cell{{samples: []float64{5}}, {samples: []float64{10}}, {samples: []float64{12.5}}}, nil},
}}

func TestRender(t *testing.T) {
	const want = `|  | a | b | ours | Ratio to a | Ratio to b |
| --- | ---: | ---: | ---: | ---: | ---: |
| time <1> | 20 ms (30) | 80 ms (90), 2 wrong | 40 ms (400) | 2.00, **misses** 1.20 | 0.50, meets 0.50 |
| memory | 5.0 MiB | 10.0 MiB | 12.5 MiB | 2.50 | 1.25 |
`
	if got := example.render(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPlotHasABarForEachTarget(t *testing.T) {
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(plot([]table{example})), &svg); err != nil {
		t.Fatal(err)
	}
	if want := []string{"time <1>: ours ÷ a", "2.00", "time <1>: ours ÷ b", "0.50"}; !slices.Equal(svg.Texts[1:], want) {
		t.Errorf("got %q, want %q", svg.Texts[1:], want)
	}
}
