package main

import (
	"fmt"
	"html"
	"strings"
)

// The plot's measures, in pixels.
const (
	labelWidth = 430
	ratioOne   = 240
	lineHeight = 24
	plotWidth  = labelWidth + 2*ratioOne
)

// plot draws a bar for each ratio that has a target, and a tick at the target.
func plot(tables []table) string {
	var marks strings.Builder
	y := 2 * lineHeight
	for _, t := range tables {
		for _, r := range t.rows {
			for i, peer := range t.peers() {
				target, set := r.targets[peer]
				if !set {
					continue
				}
				ratio, colour := r.ratio(i), "#3b7dd8"
				if ratio > target {
					colour = "#d8763b"
				}
				label := fmt.Sprintf("%s: %s ÷ %s", strings.ReplaceAll(r.title, "`", ""), t.columns[len(t.columns)-1], peer)
				fmt.Fprintf(&marks, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y+12, html.EscapeString(label))
				fmt.Fprintf(&marks, `<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/>`, labelWidth, y, ratio*ratioOne, colour)
				fmt.Fprintf(&marks, `<rect x="%.0f" y="%d" width="2" height="22"/>`, labelWidth+target*ratioOne-1, y-3)
				fmt.Fprintf(&marks, `<text x="%.0f" y="%d">%.2f</text>`+"\n", labelWidth+max(ratio, target)*ratioOne+8, y+12, ratio)
				y += lineHeight
			}
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="%d" text-anchor="middle" font-weight="bold">Ratio of medians; shorter is better. The black tick is the target, and orange misses it.</text>
%s</svg>
`, plotWidth, y+lineHeight/2, plotWidth/2, lineHeight, marks.String())
}
