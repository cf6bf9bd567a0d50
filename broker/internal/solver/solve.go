package solver

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Solve searches until it has a proof or ctx ends.
func Solve(ctx context.Context, p *Problem, opt Options) Result {
	s := plain{ctx: ctx, p: p, top: max(opt.Top, 1), picked: make([][]int, len(p.Groups)), used: map[int32]bool{}}
	s.first = opt.FirstAnswer || opt.FeasibleOnly
	s.extend(0, 0, 0)
	switch {
	case len(s.found) == 0 && s.stopped:
		return Result{}
	case len(s.found) == 0:
		return Result{Status: Infeasible}
	case s.stopped || opt.TopHalf || opt.TopN > 0:
		return Result{Status: Feasible, Placements: s.found}
	}
	return Result{Status: Optimal, Placements: s.found, LowerBound: s.found[0].Cost}
}

type plain struct {
	ctx            context.Context
	p              *Problem
	top            int
	first, stopped bool
	picked         [][]int
	used           map[int32]bool
	found          []Placement
}

func (s *plain) hosts(g int) []int32 {
	var hosts []int32
	for _, i := range s.picked[g] {
		hosts = append(hosts, s.p.Groups[g].Hosts[i])
	}
	slices.Sort(hosts)
	return hosts
}

func row(pair PairCost, host int32, others []int32) []float64 {
	costs := make([]float64, len(others))
	if pair != nil {
		pair(host, others, costs)
	}
	return costs
}

func (s *plain) extend(g, from int, cost float64) {
	if math.IsInf(cost, 1) || len(s.found) == s.top && cost >= s.found[s.top-1].Cost {
		return
	}
	if g == len(s.p.Groups) {
		found := Placement{Cost: cost}
		for g := range s.p.Groups {
			found.Groups = append(found.Groups, s.hosts(g))
		}
		s.found = append(s.found, found)
		slices.SortStableFunc(s.found, func(a, b Placement) int { return cmp.Compare(a.Cost, b.Cost) })
		s.found, s.stopped = s.found[:min(len(s.found), s.top)], s.first
		return
	}
	group := &s.p.Groups[g]
	if len(s.picked[g]) == group.Size {
		s.extend(g+1, 0, cost+s.links(g))
		return
	}
	for i := from; i < len(group.Hosts); i++ {
		if s.stopped = s.stopped || s.ctx.Err() != nil; s.stopped {
			return
		}
		host := group.Hosts[i]
		if s.used[host] || s.capped(g, i) {
			continue
		}
		next := cost + group.Costs[i]
		for _, c := range row(group.Pair, host, s.hosts(g)) {
			next += c
		}
		s.used[host], s.picked[g] = true, append(s.picked[g], i)
		s.extend(g, i+1, next)
		s.used[host], s.picked[g] = false, s.picked[g][:len(s.picked[g])-1]
	}
}

func (s *plain) capped(g, i int) bool {
	for _, c := range s.p.Groups[g].Caps {
		room := c.Max
		for _, j := range s.picked[g] {
			if c.Labels[j] == c.Labels[i] {
				room--
			}
		}
		if room <= 0 {
			return true
		}
	}
	return false
}

func (s *plain) links(g int) (total float64) {
	for _, link := range s.p.Links {
		if max(link.A, link.B) != g {
			continue
		}
		sum, least := 0.0, math.Inf(1)
		for _, host := range s.hosts(link.A) {
			for _, c := range row(link.Cost, host, s.hosts(link.B)) {
				sum, least = sum+c, min(least, c)
			}
		}
		if link.One {
			sum = least
		}
		total += sum
	}
	return total
}
