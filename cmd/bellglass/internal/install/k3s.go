package install

import (
	"bytes"
	"path/filepath"
	"strings"
)

// k3s and RKE2 write containerd's config afresh at each start, from a template
// if one lies beside it. This one extends theirs.
const baseTemplate = "{{ template \"base\" . }}\n"

func isTemplate(path string) bool { return strings.HasSuffix(path, ".tmpl") }

// withoutGeneratedHandler drafts the generated config as it would be written
// from a template without our lines.
func (p *plan) withoutGeneratedHandler(base draft) error {
	path, generated, err := readConfig(p.daemon.Config)
	if err == nil && p.daemon.Generated && bytes.Contains(generated.bytes(), []byte(beginMark)) {
		base[path] = textFile(withoutMarkedBlock(generated.data))
	}
	return err
}

// moveIntoTemplate turns an edit of a generated config into the same edit of
// its template.
func (p *plan) moveIntoTemplate(base, chosen draft, main configFile) error {
	if !p.daemon.Generated {
		return nil
	}
	_, block, edited := bytes.Cut(chosen[main.path].bytes(), []byte(beginMark))
	delete(chosen, main.path)
	if !edited {
		return nil
	}
	name := "config.toml.tmpl"
	if version, _ := main.table["version"].(int64); version >= 3 {
		name = "config-v3.toml.tmpl"
	}
	path, template, err := readConfig(filepath.Join(filepath.Dir(p.daemon.Config), name))
	if err != nil {
		return err
	}
	if withdrawn, ok := base[path]; ok {
		template = withdrawn
	}
	if template == nil {
		template = textFile([]byte(baseTemplate))
	}
	chosen[path] = textFile(appendBlock(template.data, beginMark+string(block)))
	return nil
}
