package dit

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

func TestEditorAgreesWithOneModAtATime(t *testing.T) {
	description := typeOf("description")
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		want, permissive := numbered("v%d", 10+random.IntN(20)), seed%4 > 0
		ed := editor{attributes: []Attribute{Attr(description, want...)}}
		var wantErr error
		for step := 0; step < 40 && wantErr == nil; step++ {
			mod := Mod{ModOp(random.IntN(2)), Attr(description)}
			for _, n := range random.Perm(40)[:1+random.IntN(3)] {
				mod.Values = append(mod.Values, fmt.Sprintf("%c%d", "vV"[random.IntN(2)], n))
			}
			switch random.IntN(30) {
			case 0:
				mod.Op = ModReplace
			case 1:
				mod.Op, mod.Values = ModDelete, nil
			case 2:
				mod.Op, mod.Values = ModDelete, want
			}
			want, wantErr = mod.Apply(want, permissive)
			if err := ed.apply(mod, permissive); CodeOf(err) != CodeOf(wantErr) {
				t.Fatalf("seed %d, step %d: got %v, want %v", seed, step, err, wantErr)
			}
		}
		got := ed.result()
		if wantErr == nil && (len(got) != min(1, len(want)) || len(got) == 1 && !slices.Equal(got[0].Values, want)) {
			t.Fatalf("seed %d: got %v, want %q", seed, got, want)
		}
	}
}

func TestAModForEachValueCostsTheirNumber(t *testing.T) {
	const count = 1000
	w := &Modify{DN: dn("o=t")}
	for i, attribute := range attrs(numbered("description: d%d", count)...) {
		w.Mods = append(w.Mods, Mod{ModDelete, attribute}, Mod{ModAdd, Attr(attribute.Type, fmt.Sprint("new", i))})
	}
	tree := open(t, config(""))
	write(t, tree, adding("o=t", numbered("description: d%d", count)...))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	write(t, tree, w)
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / uint64(len(w.Mods)); each > 4*count {
		t.Errorf("each modification took %d bytes, as if it copied the attribute", each)
	}
	wantFound(t, tree.Snapshot(), admin, "(&(description=new999)(!(description=d*)))", "o=t")
}
