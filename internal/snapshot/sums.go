package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// sums holds each part's SHA-256, by its path. They are stored as sha256sum
// prints them, with the manifest's last, so that a list that was cut lacks it.
type sums map[string]string

func sumOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func writeSums(dir string) (sums, error) {
	var parts []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(part string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() || part == manifestFile:
			return err
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is no plain file", part)
		}
		parts = append(parts, part)
		return nil
	})
	if err != nil {
		return nil, err
	}
	all, text := sums{}, []byte(nil)
	for _, part := range append(parts, manifestFile) {
		if all[part], err = sumOf(filepath.Join(dir, part)); err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "%s  %s\n", all[part], part)
	}
	return all, os.WriteFile(filepath.Join(dir, sumsFile), text, 0o600)
}

func readSums(dir string) (sums, error) {
	text, err := os.ReadFile(filepath.Join(dir, sumsFile))
	all := sums{}
	for line := range strings.Lines(string(text)) {
		sum, part, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "  ")
		if !filepath.IsLocal(part) {
			return nil, errors.New(sumsFile + " is no list of checksums")
		}
		all[part] = sum
	}
	return all, err
}

// verify checks the file of that name, or all those in the folder of that name.
func (all sums) verify(dir, name string) error {
	unlisted := fmt.Errorf("%s lacks %s", sumsFile, name)
	for part, wanted := range all {
		if !strings.HasPrefix(part+"/", name+"/") {
			continue
		}
		if sum, err := sumOf(filepath.Join(dir, part)); err != nil {
			return err
		} else if sum != wanted {
			return fmt.Errorf("%s does not match its checksum", part)
		}
		unlisted = nil
	}
	return unlisted
}
