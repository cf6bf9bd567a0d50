package solver

import "slices"

// A candidate is needless if, in any placement that holds it, there are top ways to swap it for one that costs
// no more. Swaps are blocked by the hosts of other groups, so each rule here takes spare: their number, plus
// top-1.

// refine numbers the distinct pairs (a[i], b[i]) with small numbers.
func refine(m *meter, a, b []int32) []int32 {
	out := make([]int32, len(a))
	spanA, spanB := span(a), span(b)
	if spanA*spanB <= 2*len(a) {
		for i := range a {
			out[i] = a[i]*int32(spanB) + b[i]
		}
		return out
	}
	if spanA < spanB {
		a, b, spanA = b, a, spanB
	}
	// Labels mostly nest, so that the finer one says it all; the map holds the exceptions.
	usual := filled[int32](spanA, -1)
	others := map[[2]int32]int32{}
	for i := range a {
		if usual[a[i]] < 0 || usual[a[i]] == b[i] {
			usual[a[i]], out[i] = b[i], a[i]
			continue
		}
		number, ok := others[[2]int32{a[i], b[i]}]
		if !ok {
			number = int32(spanA + len(others))
			others[[2]int32{a[i], b[i]}] = number
		}
		if out[i] = number; !m.spend(50) {
			break
		}
	}
	return out
}

// kinds numbers the candidates so that equal numbers mean equal labels, and gives the most of one kind that the
// group can take.
func (g *Group) kinds(m *meter) (kinds []int32, most int) {
	most = g.Size
	for _, c := range g.binding() {
		if most = min(most, c.Max); kinds == nil {
			kinds = c.Labels
		} else {
			kinds = refine(m, kinds, c.Labels)
		}
	}
	if kinds == nil {
		kinds = make([]int32, len(g.Hosts))
	}
	return kinds, most
}

// tally counts a group's members by label.
type tally struct {
	caps   []Cap
	counts [][]int32
}

func newTally(caps []Cap) tally {
	t := tally{caps: caps}
	for _, c := range caps {
		t.counts = append(t.counts, make([]int32, span(c.Labels)))
	}
	return t
}

func (t tally) fits(i int32) bool {
	for c := range t.caps {
		if int(t.counts[c][t.caps[c].Labels[i]]) >= t.caps[c].Max {
			return false
		}
	}
	return true
}

func (t tally) add(i, change int32) {
	for c := range t.caps {
		t.counts[c][t.caps[c].Labels[i]] += change
	}
}

func (t tally) reset() {
	for _, counts := range t.counts {
		clear(counts)
	}
}

// shortlist returns, cheapest first, the candidates that matter if only node costs and caps count. It takes
// one pass: whatever costs more than the limits found so far is skipped. It means nothing if the run ended.
func (g *Group) shortlist(m *meter, spare int) []int32 {
	kinds, most := g.kinds(m)
	within := newTally(g.binding())
	// Once this many candidates fit the caps together, any placement has room for top of them.
	enough := g.Size + spare
	if len(within.caps) > 1 {
		enough += len(within.caps) * g.Size
	}
	limit, kindLimits := inf, filled(span(kinds), inf)
	counts := make([]int32, len(kindLimits))
	var kept []int32
	compact := func() {
		m.spend(100 * len(kept))
		sortByCost(kept, g.Costs)
		all, fitting := kept, 0
		kept = kept[:0]
		for _, i := range all {
			if int(counts[kinds[i]]) == most+spare {
				continue
			}
			kept = append(kept, i)
			if counts[kinds[i]]++; int(counts[kinds[i]]) == most+spare {
				kindLimits[kinds[i]] = g.Costs[i]
			}
			if within.fits(i) {
				within.add(i, 1)
				if fitting++; fitting == enough {
					limit = g.Costs[i]
					break
				}
			}
		}
		for _, i := range kept {
			counts[kinds[i]] = 0
		}
		within.reset()
	}
	// Blocks are taken in strides, so that a list in falling order does not pass every limit.
	const block, stride = 64, 64
	full := 256
	for first := 0; first < stride*block && !m.stopped; first += block {
		for at := first; at < len(g.Costs) && m.spend(block); at += stride * block {
			for i, cost := range g.Costs[at:min(at+block, len(g.Costs))] {
				if cost < limit && cost < kindLimits[kinds[at+i]] {
					kept = append(kept, int32(at+i))
				}
			}
			if len(kept) >= full {
				compact()
				full = 2*len(kept) + 256
			}
		}
	}
	compact()
	return kept
}

// byTwin returns the candidates with twins next to each other, and where each class of twins starts. A last
// entry closes the last class. Twins keep their order.
func (p *Problem) byTwin(g *Group) (order, starts []int32) {
	next := make([]int32, span(p.Twins)+1)
	for _, host := range g.Hosts {
		next[p.twin(host)+1]++
	}
	at := next[0]
	for i := range at {
		starts = append(starts, i)
	}
	next[0] = 0
	for t := 1; t < len(next); t++ {
		if next[t] > 0 {
			starts = append(starts, at)
		}
		next[t], at = at, at+next[t]
	}
	order = make([]int32, len(g.Hosts))
	for i, host := range g.Hosts {
		t := p.twin(host) + 1
		order[next[t]] = int32(i)
		next[t]++
	}
	return order, append(starts, at)
}

// trim drops the needless candidates. It leaves twins together, cheapest first. It means nothing if the run ended.
func (p *Problem) trim(m *meter, top int) *Problem {
	trimmed := &Problem{Links: p.Links, Twins: p.Twins, Groups: slices.Clone(p.Groups)}
	for g := range p.Groups {
		group := &trimmed.Groups[g]
		spare := p.size() - group.Size + top - 1
		if p.loose(g) {
			*group = group.subset(group.shortlist(m, spare))
			continue
		}
		if group.Caps = group.binding(); len(p.Twins) == 0 {
			continue
		}
		if !m.spend(20 * len(group.Hosts)) {
			break
		}
		kinds, most := group.kinds(m)
		counts := make([]int, span(kinds))
		order, starts := p.byTwin(group)
		kept := order[:0]
		for c := 0; c+1 < len(starts) && m.spend(50*int(starts[c+1]-starts[c])); c++ {
			class, from := order[starts[c]:starts[c+1]], len(kept)
			if len(class) > 1024 {
				twins := group.subset(class)
				class = gather(class, twins.shortlist(m, spare))
			}
			sortByCost(class, group.Costs)
			for _, i := range class {
				if counts[kinds[i]] < most+spare {
					counts[kinds[i]]++
					kept = append(kept, i)
				}
			}
			for _, i := range kept[from:] {
				counts[kinds[i]] = 0
			}
		}
		*group = group.subset(kept)
	}
	return trimmed
}
