package hostindex

import (
	"cmp"
	"math"
	"slices"
)

// Row holds the measurements that one host made, by target number. It is immutable, and nil if there are none.
type Row struct {
	values  []float64
	targets []int32 // ascending; nil if the row is dense
	first   int32   // the target of values[0] in a dense row, where NaN marks a gap
}

// At returns the measurement to a target, or NaN.
func (r *Row) At(target int32) float64 {
	if r != nil && r.targets == nil {
		if i := uint(target - r.first); i < uint(len(r.values)) {
			return r.values[i]
		}
	}
	return r.search(target)
}

func (r *Row) search(target int32) float64 {
	if r != nil {
		if i, found := slices.BinarySearch(r.targets, target); found {
			return r.values[i]
		}
	}
	return math.NaN()
}

type measurement struct {
	target int32
	value  float64
}

// Worse returns the worse of two measurements, of which either may be NaN.
func Worse(a, b float64, highIsBad bool) float64 {
	if math.IsNaN(a) || highIsBad && b > a || !highIsBad && b < a {
		return b
	}
	return a
}

// maxGapRatio is how many cells a dense row may spend on each measurement.
const maxGapRatio = 3

// newRow keeps the worse of two measurements to one target. It may reorder measured.
func newRow(measured []measurement, highIsBad bool) *Row {
	if len(measured) == 0 {
		return nil
	}
	byTarget := func(a, b measurement) int { return cmp.Compare(a.target, b.target) }
	first, last := slices.MinFunc(measured, byTarget).target, slices.MaxFunc(measured, byTarget).target
	if span := int(last-first) + 1; span <= maxGapRatio*len(measured) {
		row := &Row{first: first, values: slices.Repeat([]float64{math.NaN()}, span)}
		for _, m := range measured {
			row.values[m.target-first] = Worse(row.values[m.target-first], m.value, highIsBad)
		}
		return row
	}
	slices.SortFunc(measured, byTarget)
	row := &Row{targets: make([]int32, 0, len(measured)), values: make([]float64, 0, len(measured))}
	for _, m := range measured {
		if end := len(row.targets) - 1; end >= 0 && row.targets[end] == m.target {
			row.values[end] = Worse(row.values[end], m.value, highIsBad)
		} else {
			row.targets, row.values = append(row.targets, m.target), append(row.values, m.value)
		}
	}
	return row
}
