package calendar

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// span is the microseconds from one moment up to another.
type span struct{ from, to int64 }

type use struct {
	span
	booking string
	amounts Amounts
	held    bool
}

// Timeline is the bookings of one host. It never changes.
type Timeline struct {
	uses []use // in order of start
}

// rounding is the share of a capacity that sums of decimal fractions may exceed it by.
const rounding = 1e-12

// Fits reports whether a host with some capacity has a demand free throughout a time. An empty demand is the whole host.
func (t Timeline) Fits(start, end time.Time, demand, capacity Amounts) bool {
	for resource, amount := range demand {
		if !(amount <= capacity[resource]) {
			return false
		}
	}
	return len(t.blocked(nil, span{start.UnixMicro(), end.UnixMicro()}, demand, capacity)) == 0
}

// Taken reports whether any booking covers a moment, and whether one that is not a hold does.
func (t Timeline) Taken(at time.Time) (taken, firmly bool) {
	moment := at.UnixMicro()
	for _, u := range t.uses {
		if u.from > moment {
			break
		}
		if moment < u.to {
			taken, firmly = true, firmly || !u.held
		}
	}
	return taken, firmly
}

// Room says how many times over a counted demand would fit throughout a time in which it fits.
func (t Timeline) Room(start, end time.Time, demand, capacity Amounts) float64 {
	room := math.Inf(1)
	for resource, amount := range demand {
		peak := 0.0
		t.levels(span{start.UnixMicro(), end.UnixMicro()}, resource, func(_ span, level float64) { peak = max(peak, level) })
		room = min(room, (capacity[resource]-peak)/amount)
	}
	return room
}

// blocked appends, in order of start, the spans around a time in which a demand does not fit. They may overlap.
func (t Timeline) blocked(spans []span, during span, demand, capacity Amounts) []span {
	shared := false
	for _, u := range t.uses {
		switch {
		case u.from >= during.to || u.to <= during.from:
		case len(demand) == 0 || len(u.amounts) == 0:
			spans = append(spans, u.span)
		default:
			shared = true
		}
	}
	if !shared {
		return spans
	}
	for resource, amount := range demand {
		limit, total := capacity[resource]*(1+rounding), amount
		for _, u := range t.uses {
			total += u.amounts[resource]
		}
		if total <= limit { // it would fit beside all of them at once
			continue
		}
		t.levels(during, resource, func(s span, level float64) {
			if level+amount > limit {
				spans = append(spans, s)
			}
		})
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	return spans
}

// levels calls visit with how much of a resource is booked in each stretch of a time.
func (t Timeline) levels(during span, resource string, visit func(span, float64)) {
	type step struct {
		at int64
		by float64
	}
	steps := make([]step, 0, 16)
	for _, u := range t.uses {
		if u.from >= during.to || u.to <= during.from {
			continue
		}
		if amount := u.amounts[resource]; amount > 0 {
			steps = append(steps, step{max(u.from, during.from), amount}, step{min(u.to, during.to), -amount})
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	level := 0.0
	for i := 1; i < len(steps); i++ {
		if level += steps[i-1].by; steps[i-1].at < steps[i].at {
			visit(span{steps[i-1].at, steps[i].at}, level)
		}
	}
}
