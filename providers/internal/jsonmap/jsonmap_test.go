package jsonmap

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"example.org/mds/providers"
)

func FuzzANameFindsItsOwnMember(f *testing.F) {
	for _, name := range []string{"a", "*", "a/b", "~0", "~2", "0"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		text, err := json.Marshal(map[string]map[string]string{name: {"site": "own"}, name + "/": {"site": "other"}})
		if err != nil || name == "" || !utf8.ValidString(name) {
			t.Skip()
		}
		document, err := Options{Root: "/{name}"}.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if values, err := document.Values(providers.Request{Stored: providers.Values{"name": {name}}}); values.First("site") != "own" {
			t.Errorf("%q finds %q, %v", name, values, err)
		}
	})
}
