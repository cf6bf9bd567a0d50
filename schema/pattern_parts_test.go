package schema

import "testing"

// Each part that is kept uses up some of the value, so a match costs no more than the value's length.
func TestAPatternDropsItsEmptyParts(t *testing.T) {
	p, valid := Builtin().Rule("caseIgnoreIA5SubstringsMatch").Substrings("a", []string{"", " ", "b", ""}, "")
	if !valid || len(p.middle) != 1 || !p.Match("a-b", new([]byte)) || p.Match("a-c", new([]byte)) {
		t.Errorf("got %+v, want a*b*", p)
	}
}
