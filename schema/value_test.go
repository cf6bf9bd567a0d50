package schema

import (
	"bytes"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNumberKeysOrderAsNumbers(t *testing.T) {
	for name, pattern := range map[string]string{
		"integerOrderingMatch": `0|-?[1-9]([0-9]{0,2}|[0-9]{124,129})`,
		"decimalOrderingMatch": `[-+]?([012]{1,3}\.?|[012]{0,3}\.[012]{1,3})([eE][-+]?[0-3])?`,
	} {
		rule, numbers := Builtin().Rule(name), rapid.StringMatching(pattern)
		read := func(seed int) (string, *big.Rat, []byte) {
			text := numbers.Example(seed)
			exact, valid := new(big.Rat).SetString(text)
			key, ok := rule.AppendKey(nil, text)
			if !valid || !ok {
				t.Fatalf("%s refuses %s", name, text)
			}
			return text, exact, key
		}
		for seed := range 2000 {
			a, x, aKey := read(seed)
			b, y, bKey := read(seed + 1)
			if bytes.Compare(aKey, bKey) != x.Cmp(y) {
				t.Fatalf("%s misorders %s and %s", name, a, b)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct{ good, bad []string }{
		"cpuLoad1":          {[]string{"10.25", "3", "0.40", "1e-3", ".5", "-0"}, []string{"", "NaN", "Inf", "1e999", "0x1p2", "1_0", "1,5", ".", "1e", " 1"}},
		"latencyTo":         {[]string{"a.example 12.5", "a  0"}, []string{"a", "a -1", "a NaN", "a 1 ms", "", "\xff 1"}},
		"networkCoordinate": {[]string{"1 -2.5 3e1"}, []string{"1 2", "1 2 3 4", "1 2 x"}},
		"objectClass":       {[]string{"GlobusHost"}, []string{"nosuch", "cn", "1.2.3"}},
	} {
		at := Builtin().Type(name)
		for _, value := range c.good {
			if stored, err := at.Check(value); err != nil || stored != value {
				t.Errorf("%s %q: %q, %v", name, value, stored, err)
			}
		}
		for _, value := range c.bad {
			if _, err := at.Check(value); err == nil {
				t.Errorf("%s %q was accepted", name, value)
			}
		}
	}
	objectClass := Builtin().Type("objectClass")
	if stored, _ := objectClass.Check("2.5.6.6"); stored != "person" || !comparison(objectClass.Equality, "PERSON", 0)("2.5.6.6") {
		t.Error("a class's OID and name differ")
	}
	if host, ms, ok := ParseMeasurement("A.example 1e1"); host != "A.example" || ms != 10 || !ok {
		t.Errorf("ParseMeasurement: %v %v %v", host, ms, ok)
	}
	if point, ok := ParseCoordinate("1 -2.5 3e1"); point != [3]float64{1, -2.5, 30} || !ok {
		t.Errorf("ParseCoordinate: %v %v", point, ok)
	}
}

func TestCovers(t *testing.T) {
	for pair, want := range map[string]bool{
		"name cn;lang-en": true, "cn name": false, "cn;lang-en cn": false, "cn;LANG-EN cn;lang-en;lang-de": true,
		"cn;lang-en cn;lang-en-us": false, "cn;lang-en- cn;lang-en-us": true, "cn;lang-en- cn;lang-en": true,
		"cn;lang-en- cn;lang-eng": false, "cn;lang- cn;lang-de": true, "cn;lang- cn": false,
	} {
		a, b, _ := strings.Cut(pair, " ")
		wide, _ := Builtin().Describe(a)
		narrow, _ := Builtin().Describe(b)
		if wide.Covers(narrow) != want || wide.HasRange() != strings.HasSuffix(a, "-") {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestPrefixNeedsTheSameKeys(t *testing.T) {
	s := Builtin()
	p, _ := s.Rule("caseIgnoreSubstringsMatch").Substrings(" Al  B", nil, "")
	if p.Prefix(s.Rule("caseIgnoreMatch")) != "al b" || p.Prefix(s.Rule("caseExactMatch")) != "" || p.Prefix(nil) != "" {
		t.Error("wrong prefix")
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	s, dn, buffer := Builtin(), mustDN(t, "hn=a,o=b"), make([]byte, 0, 100)
	pattern, _ := s.Type("cn").Substring.Substrings("a", []string{"b"}, "c")
	values := map[string]string{"CN": "A b", "cpuCount": "12", "cpuload1": "0.40", "createTimestamp": "20240229120000Z",
		"objectclass": "globushost", "latencyTo": "a 1.5", "c": "US"}
	allocations := testing.AllocsPerRun(10, func() {
		for name, value := range values {
			d, _ := s.Describe(name)
			stored, _ := d.Type.Check(value)
			buffer, _ = d.Type.Equality.AppendKey(buffer[:0], stored)
			pattern.Match(value, &buffer)
		}
		_ = dn.Parent().RDN()
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzValues holds every type to the promise that a stored value has a key.
func FuzzValues(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.values[0])
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, at := range Builtin().Types() {
			if stored, err := at.Check(value); err == nil && at.Equality != nil {
				if _, ok := at.Equality.AppendKey(nil, stored); !ok {
					t.Errorf("%s stores %q, which has no key", at.Name(), stored)
				}
			}
		}
	})
}

func BenchmarkCheckMeasurement(b *testing.B) {
	at := Builtin().Type("latencyTo")
	for b.Loop() {
		if _, err := at.Check("node123.example.org 112.53"); err != nil {
			b.Fatal(err)
		}
	}
}
