package lines

import (
	"reflect"
	"testing"

	"example.org/mds/providers"
)

func TestSavedVariantsReadAlike(t *testing.T) {
	want := providers.Values{"cpuLoad1": {"0.5"}, "latencyTo": {"a 1", "b: 2"}}
	for _, text := range []string{
		"cpuLoad1: 0.5\nlatencyTo: a 1\nlatencyTo: b: 2\n",
		"\ufeffcpuLoad1: 0.5\r\n\r\nlatencyTo: a 1\r\nlatencyTo: b: 2",
		"# note\n  cpuLoad1 :\t0.5 \nfreeDisk:\nlatencyTo:: YSAx\nlatencyTo:b: 2\n",
	} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("a: 1\nb:: YQ==\n#"))
	f.Fuzz(func(t *testing.T, data []byte) {
		values, _ := Parse(data)
		for name, list := range values {
			if name == "" || list[0] == "" {
				t.Errorf("empty name or value in %q", values)
			}
		}
	})
}
