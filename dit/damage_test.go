package dit

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestADamagedFileIsAnError(t *testing.T) {
	folder := t.TempDir()
	tree := open(t, config(folder))
	if err := tree.Seed(admin.DN, func(s *Seeder) (err error) {
		for _, name := range append(numbered("l=e%d,o=t", 3000), "o=t") {
			if err = s.Add(dn(name), adding(name).Attributes, Origin{}); err != nil {
				break
			}
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	_ = tree.Close()
	path, size := filepath.Join(folder, storeFile), os.Getpagesize()
	whole := must(os.ReadFile(path))
	page := bytes.Index(whole, []byte("l=e1500")) / size * size
	for what, content := range map[string][]byte{
		"cut short":   whole[:page],
		"zeroed page": slices.Concat(whole[:page], make([]byte, size), whole[page+size:]),
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(config(folder)); err == nil || !strings.Contains(err.Error(), path+": the file is damaged") {
			t.Errorf("%s: got %v, want the file named as damaged", what, err)
		}
	}
}
