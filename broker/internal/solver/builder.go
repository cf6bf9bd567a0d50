package solver

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// builder looks for placements in a problem that is too large for a model. It fills the groups greedily, a row
// of pair costs at a time, then searches a model of the members and the candidates that came closest.
type builder struct {
	*meter
	random *rand.Rand
	cells  int // the most that its models may hold

	used map[int32]bool // hosts
	// The classes in play for the current group, and for each its first host, next free candidate, and pair
	// costs to the members so far.
	list, firsts, heads []int32
	load, row, keys     []float64
	absorbed, width     int
}

// brokenPair stands in for +Inf, so that a builder can go on, and leave repairs to the model.
const brokenPair = 1e15

func newBuilder(r *run, cells int) *builder {
	return &builder{meter: r.meter(), random: r.random(), cells: cells, used: map[int32]bool{}}
}

// round builds and improves one placement. Later rounds keep some groups of the best one so far.
func (b *builder) round(p *Problem, groups []*classes, number int64) {
	b.spend(1000)
	order := b.random.Perm(len(groups))
	chosen, near := make(picks, len(groups)), make(picks, len(groups))
	kept := make(picks, len(groups))
	clear(b.used)
	if best := b.run.best(); best != nil && number%3 == 2 {
		for _, g := range order[b.random.IntN(len(order)):] {
			kept[g] = p.Groups[g].locate(best[g])
			for _, i := range kept[g] {
				b.used[p.Groups[g].Hosts[i]] = true
			}
		}
		slices.Reverse(order)
	} else if number%2 == 0 {
		slices.SortStableFunc(order, func(g, h int) int { return cmp.Compare(len(groups[g].Hosts), len(groups[h].Hosts)) })
	}
	for _, g := range order {
		if chosen[g] = b.fill(p, groups[g], g, chosen, kept[g], number); chosen[g] == nil {
			return
		}
		near[g] = b.closest(groups[g], chosen[g], max(groups[g].Size, 64)<<b.random.IntN(3))
	}
	b.run.offer(b.meter, p, chosen)
	if b.poll(); !b.stopped {
		b.improve(p, chosen, near)
	}
}

// improve searches a model of the members and as many of the near candidates as fit.
func (b *builder) improve(p *Problem, chosen, near picks) {
	for {
		core, start, spare := make(picks, len(chosen)), make(picks, len(chosen)), 0
		for g := range chosen {
			core[g] = slices.Concat(chosen[g], near[g])
			for i := range chosen[g] {
				start[g] = append(start[g], int32(i))
			}
			spare, near[g] = spare+len(near[g]), near[g][:len(near[g])*2/3]
		}
		if sub := p.subset(core); sub.cells() <= b.cells && sub.candidates() <= b.run.limits.candidates {
			budget := 10*b.run.limits.firstBudget + 20*int64(sub.cells())
			if mod := newModel(b.meter, sub, 1); mod != nil {
				mod.optimise(b.run, 1, budget, start)
			}
			b.spend(int(budget / 2))
			return
		}
		if spare == 0 {
			return
		}
	}
}

// fill returns members for group g, which are the kept ones if there are any, or nil if it runs out of hosts.
func (b *builder) fill(p *Problem, c *classes, g int, chosen picks, kept []int32, number int64) []int32 {
	count := len(c.firsts)
	b.list, b.firsts, b.heads = resize(b.list, count), append(b.firsts[:0], c.firsts...), append(b.heads[:0], c.starts[:count]...)
	b.load, b.row, b.keys = resize(b.load, count), resize(b.row, count), resize(b.keys, count)
	for class := range b.list {
		b.list[class], b.load[class] = int32(class), 0
	}
	// A narrow field is quick and suits hosts that should be close; a wide one finds those that should be apart.
	b.absorbed, b.width = 0, max(2048, 2*p.size())
	if number%4 == 3 || number > 0 && b.run.cutoff() == inf {
		b.width <<= b.random.IntN(7)
	}
	within := newTally(c.Caps)
	for _, link := range p.Links {
		if other := link.A + link.B - g; !link.One && (link.A == g || link.B == g) {
			for _, i := range chosen[other] {
				b.absorb(c, link.Cost, p.Groups[other].Hosts[i])
			}
		}
	}
	var members []int32
	for eagerness := float64(number%2) + b.random.Float64(); len(members) < c.Size && b.spend(4*len(b.list)); {
		var i int32
		switch {
		case kept != nil:
			i = kept[len(members)]
		case len(members) == 0:
			b.seedKeys(p, c, g, chosen, number)
			i = b.cheapest(c, within, b.keys, 1)
		default:
			// The members so far stand in for those to come, so their pair costs weigh more at first.
			i = b.cheapest(c, within, b.load, max(1, eagerness*float64(c.Size)/float64(2*len(members))))
		}
		if i < 0 {
			return nil
		}
		members, b.used[c.Hosts[i]] = append(members, i), true
		if within.add(i, 1); c.paired() {
			b.absorb(c, c.Pair, c.Hosts[i])
		}
	}
	if b.stopped {
		return nil
	}
	return members
}

// seedKeys estimates what the group would cost around each class, for a random sample of them.
func (b *builder) seedKeys(p *Problem, c *classes, g int, chosen picks, number int64) {
	var skip uint32
	if number > 0 {
		skip = 1<<b.random.IntN(bitLength(len(b.list))+1) - 1
	}
	for at, class := range b.list {
		if b.keys[at] = b.load[at] * float64(c.Size); c.stars != nil {
			b.keys[at] += min(c.stars[class], brokenPair)
		}
		if b.random.Uint32()&skip != 0 {
			b.keys[at] += brokenPair / 2
		}
	}
	for _, link := range p.Links {
		other := link.A + link.B - g
		if !link.One || link.A != g && link.B != g || len(chosen[other]) == 0 {
			continue
		}
		host := p.Groups[other].Hosts[chosen[other][b.random.IntN(len(chosen[other]))]]
		if c.row(b.meter, link.Cost, host, b.list, b.firsts, b.row) {
			for at := range b.list {
				b.keys[at] += min(b.row[at], brokenPair)
			}
		}
	}
}

// cheapest returns the free candidate with the least node cost plus weighted extra, or -1.
func (b *builder) cheapest(c *classes, within tally, extra []float64, weight float64) int32 {
	best, bestCost := int32(-1), inf
	for at, class := range b.list {
		for i := b.heads[at]; i < c.starts[class+1]; i++ {
			cost := c.Costs[i] + weight*extra[at]
			if cost >= bestCost {
				break
			}
			if within.fits(i) && !b.used[c.Hosts[i]] {
				best, bestCost = i, cost
				break
			}
			b.heads[at] = i + 1
		}
	}
	return best
}

// absorb adds the pair costs to one more host, and halves the field while it is wider than wanted.
func (b *builder) absorb(c *classes, pair PairCost, host int32) {
	if !c.row(b.meter, pair, host, b.list, b.firsts, b.row) {
		return
	}
	for at := range b.list {
		b.load[at] += fromKey(min(toKey(b.row[at]), toKey(brokenPair)))
	}
	if b.absorbed++; len(b.list) <= b.width || !b.spend(10*len(b.list)) {
		return
	}
	weight := max(1, float64(c.Size)/float64(2*b.absorbed))
	for at, class := range b.list {
		b.keys[at] = c.Costs[c.starts[class]] + weight*b.load[at]
	}
	kept := lowest(b.keys[:len(b.list)], max(b.width, len(b.list)/4))
	for to, from := range kept {
		b.list[to], b.firsts[to], b.heads[to], b.load[to] = b.list[from], b.firsts[from], b.heads[from], b.load[from]
	}
	b.list, b.firsts = b.list[:len(kept)], b.firsts[:len(kept)]
}

// closest returns up to count candidates that would suit the members best, best first.
func (b *builder) closest(c *classes, members []int32, count int) []int32 {
	// A candidate that clashes with one member could still replace it.
	forgiven := float64(b.random.IntN(2)) * brokenPair
	perClass := int32(2 + b.random.IntN(2)*c.Size)
	var near []int32
	var costs []float64
	for at, class := range b.list {
		load := b.load[at]
		if load >= brokenPair {
			load -= forgiven
		}
		for i := c.starts[class]; i < min(c.starts[class+1], b.heads[at]+perClass); i++ {
			near, costs = append(near, i), append(costs, c.Costs[i]+load)
		}
	}
	b.spend(20 * len(near))
	best := lowest(costs, count+len(members))
	sortByCost(best, costs)
	members = slices.Sorted(slices.Values(members))
	return slices.DeleteFunc(gather(near, best), func(i int32) bool {
		_, member := slices.BinarySearch(members, i)
		return member
	})
}
