package schema

import "testing"

func TestBuiltin(t *testing.T) {
	dn, err := Builtin().ParseDN("HN=a.example, O=Globus;c=US")
	if err != nil || dn.String() != "hn=a.example,o=Globus,c=US" {
		t.Fatal(dn, err)
	}
}
