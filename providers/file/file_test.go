package file

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.org/mds/providers"
	"example.org/mds/providers/internal/kindtest"
)

func rewrite(t *testing.T, path, text string, age time.Duration) {
	when := time.Now().Add(-age)
	if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, when, when)); err != nil {
		t.Fatal(err)
	}
}

func TestAFileForEachEntry(t *testing.T) {
	dir := kindtest.Dir(t, map[string]string{"a": "cpuCount: 4\r\n", "bad": "cpuCount 4"})
	provider := kindtest.New(t, "file", dir, `{path: "{hostName}", max_age: 1h}`)
	kindtest.Want(t, provider, "a", providers.Values{"cpuCount": {"4"}})
	kindtest.WantFailure(t, provider, "b", filepath.Join(dir, "b"))
	kindtest.WantFailure(t, provider, "bad", "bad: line 1")
	for _, host := range []string{"..", "../" + filepath.Base(dir) + "/a", filepath.Join(dir, "a"), ".hidden"} {
		kindtest.WantFailure(t, provider, host, "cannot be part of a path")
	}
	for i, count := range []string{"5", "6"} {
		rewrite(t, filepath.Join(dir, "a"), "cpuCount: "+count, time.Duration(i+1)*time.Minute)
		kindtest.Want(t, provider, "a", providers.Values{"cpuCount": {count}})
	}
	rewrite(t, filepath.Join(dir, "a"), "cpuCount: 7", 2*time.Hour)
	kindtest.WantFailure(t, provider, "a", "max_age is 1h")
	kindtest.WantFailure(t, kindtest.New(t, "file", dir, "path: ."), "a", "not a regular file")
}

func TestJSON(t *testing.T) {
	dir := kindtest.Dir(t, map[string]string{"all.JSON": `{"a": {"site": "x"}, "b": {"site": "y"}}`, "temp": "41500\n"})
	provider := kindtest.New(t, "file", dir, `{path: all.JSON, root: "/{hostName}"}`)
	kindtest.Want(t, provider, "a", providers.Values{"site": {"x"}})
	kindtest.Want(t, provider, "b", providers.Values{"site": {"y"}})
	kindtest.Want(t, kindtest.New(t, "file", dir, `{path: temp, values: {heat: {divide: 1000}}}`), "a", providers.Values{"heat": {"41.5"}})
}

func TestBadOptions(t *testing.T) {
	kindtest.WantRefused(t, "file", "", map[string]string{
		"{}":                                 "path is missing",
		"{path: a, format: csv}":             "lines or json",
		"{path: a, format: lines, root: /a}": "need the format json",
		"{path: a, root: a}":                 "not a JSON pointer",
	})
}
