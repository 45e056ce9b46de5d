package profiles

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// lineOf finds the line of the value at a path of keys and list indexes, or of
// the nearest thing that holds it. The decoder keeps no positions, so the text
// is walked again, but only when there is an error to report.
func (d *document) lineOf(target []string) int {
	l := locator{target: target}
	l.parser.Reset(d.text)
	var table []string
	entries := map[string]int{} // how many times each [[table]] has appeared
	for l.parser.NextExpression() {
		switch node := l.parser.Expression(); node.Kind {
		case unstable.Table:
			table = l.visitKey(nil, node)
		case unstable.ArrayTable:
			table = l.visitKey(nil, node)
			name := strings.Join(table, "\x00")
			table = append(table, strconv.Itoa(entries[name]))
			entries[name]++
			key := node.Key()
			key.Next()
			l.consider(table, key.Node())
		case unstable.KeyValue:
			l.visitValue(l.visitKey(table, node), node.Value())
		}
	}
	return l.line
}

type locator struct {
	parser  unstable.Parser
	target  []string
	matched int // the longest prefix of target seen so far
	line    int // where it was seen
}

func (l *locator) visitKey(parent []string, node *unstable.Node) []string {
	path := slices.Clone(parent)
	for key := node.Key(); key.Next(); {
		path = append(path, string(key.Node().Data))
		l.consider(path, key.Node())
	}
	return path
}

func (l *locator) visitValue(path []string, node *unstable.Node) {
	if !l.leadsToTarget(path) {
		return
	}
	index := 0
	for children := node.Children(); children.Next(); index++ {
		child := children.Node()
		if child.Kind == unstable.KeyValue {
			l.visitValue(l.visitKey(path, child), child.Value())
			continue
		}
		item := append(slices.Clone(path), strconv.Itoa(index))
		l.consider(item, child)
		l.visitValue(item, child)
	}
}

func (l *locator) consider(path []string, node *unstable.Node) {
	if len(path) > l.matched && l.leadsToTarget(path) && node.Raw.Length > 0 {
		l.matched, l.line = len(path), l.parser.Shape(node.Raw).Start.Line
	}
}

func (l *locator) leadsToTarget(path []string) bool {
	return len(path) <= len(l.target) && slices.Equal(path, l.target[:len(path)])
}
