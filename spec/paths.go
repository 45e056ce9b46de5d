package spec

import "strings"

func isFileName(s string) bool {
	return s != "" && s != "." && s != ".." && !strings.ContainsAny(s, "/\x00")
}

// below splits the part of path that lies under dir. Both must be clean.
func below(dir, path string) (parts []string, ok bool) {
	if dir == "" {
		return nil, false
	}
	if path == dir {
		return nil, true
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	if !ok {
		return nil, false
	}
	return strings.Split(rest, "/"), true
}

// within reports whether path is dir or lies under it.
func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}
