package main

import "testing"

func TestRender(t *testing.T) {
	got := render([]row{
		{"time", "ms", []cell{{samples: []float64{30, 10, 20}}, {samples: []float64{80, 90, 70}, wrong: 2}, {samples: []float64{400, 40, 39}}}},
		{"memory", "MiB", []cell{{samples: []float64{5}}, {unusable: true}, {samples: []float64{12.5}}}},
	})
	const want = `|  | runc | gVisor's shim | bellglass | Ratio to runc | Ratio to gVisor's shim |
| --- | ---: | ---: | ---: | ---: | ---: |
| time | 20 ms (30) | 80 ms (90), 2 wrong | 40 ms (400) | 2.00 | 0.50 |
| memory | 5.0 MiB | no output | 12.5 MiB | 2.50 | none |
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
