package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.org/mds/broker/internal/solver"
	"example.org/mds/placement"
)

// prober asks whether variants of a plan have a placement.
type prober struct {
	workers   int
	precision float64 // the search for a bound ends once it is known to this fraction
	unsure    int     // probes that ran out of time
}

// slice gives a job a fraction of the time that ctx has left.
func slice(ctx context.Context, fraction float64) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*fraction))
}

// probe returns a status and, with Feasible, a witness. Most probes are quick, so each may take half of what is left.
func (pr *prober) probe(ctx context.Context, p plan) (solver.Status, [][]int32) {
	if !slices.ContainsFunc(p.sizes, func(size int) bool { return size > 0 }) {
		return solver.Feasible, nil
	}
	var result solver.Result
	if problem, _ := p.problem(ctx); problem != nil {
		ctx, cancel := slice(ctx, 0.5)
		defer cancel()
		result = solver.Solve(ctx, problem, solver.Options{FeasibleOnly: true, Workers: pr.workers})
	}
	if len(result.Placements) > 0 {
		return solver.Feasible, result.Placements[0].Groups
	}
	if result.Status == solver.Unknown {
		pr.unsure++
	}
	return result.Status, nil
}

// witness returns a placement of p, or nil if none was found.
func (pr *prober) witness(ctx context.Context, p plan) [][]int32 {
	_, groups := pr.probe(ctx, p)
	return groups
}

// conflict leaves out each group and rule without which p still has no placement. What remains is minimal unless a
// probe ran out of time.
func (pr *prober) conflict(ctx context.Context, p plan) (_ plan, minimal bool) {
	unsure := pr.unsure
	shrink := func(smaller plan) {
		if status, _ := pr.probe(ctx, smaller); status == solver.Infeasible {
			p = smaller
		}
	}
	// Most refusals need no rule on pairs, and without those every other probe is quick.
	if pairless := p.without(func(r rule) bool { return r.values == nil }); len(pairless.rules) < len(p.rules) {
		shrink(pairless)
		unsure = pr.unsure
	}
	for g := range slices.Backward(p.sizes) {
		shrink(p.withoutGroup(g))
	}
	for _, r := range slices.Backward(p.rules) {
		shrink(p.withoutRule(r.Field))
	}
	return p, pr.unsure == unsure
}

func sizeField(group int) string { return fmt.Sprintf("groups[%d].size", group) }

// members lists a plan's sizes and rules.
func (p plan) members() []placement.Rule {
	var members []placement.Rule
	for g, size := range p.sizes {
		if size == 0 {
			continue
		}
		members = append(members, placement.Rule{Field: sizeField(g), Text: fmt.Sprintf("%ssize %d", p.label(g), size)})
		for _, r := range p.rules {
			if r.group == g {
				members = append(members, placement.Rule{Field: r.Field, Text: p.ruleLabel(r) + r.Text})
			}
		}
	}
	return members
}

// label starts a text about one group, where there are several.
func (p plan) label(group int) string {
	if len(p.names) == 1 {
		return ""
	}
	return p.names[group] + ": "
}

func (p plan) ruleLabel(r rule) string {
	if r.group != r.other {
		return "" // its text names its groups
	}
	return p.label(r.group)
}

// explain finds the conflict in a plan that has no placement, and ways out of it, before the deadline of ctx.
// It is done if no probe ran out of time.
func (pr *prober) explain(ctx context.Context, p plan) (e placement.Explanation, done bool) {
	part, cancel := slice(ctx, 0.5)
	defer cancel()
	conflict, minimal := pr.conflict(part, p)
	e = placement.Explanation{Conflict: conflict.members(), Minimal: minimal, Relaxations: pr.relaxations(ctx, p, conflict)}
	return e, pr.unsure == 0
}

func summary(status placement.Status, e *placement.Explanation) string {
	if status == placement.Unknown {
		return "The search ended with no placement and no proof that there is none. Allow more time, or use no shortcut."
	}
	if e.Groups[0].Hosts == 0 {
		return "There is no host in service that the caller may read in the searched part of the directory."
	}
	const shown = 12
	var texts, ways []string
	for _, member := range e.Conflict[:min(shown, len(e.Conflict))] {
		texts = append(texts, member.Text)
	}
	if len(e.Conflict) > shown {
		texts = append(texts, fmt.Sprintf("%d more", len(e.Conflict)-shown))
	}
	text := fmt.Sprintf("No placement among %d hosts meets all of: %s", e.Groups[0].Hosts, strings.Join(texts, "; "))
	if !e.Minimal {
		text += " (not proved minimal)"
	}
	for _, relaxation := range e.Relaxations {
		var changes []string
		for _, change := range relaxation.Changes {
			changes = append(changes, change.Text)
		}
		ways = append(ways, strings.Join(changes, " and "))
	}
	if len(ways) > 0 {
		text += ". There is one with " + strings.Join(ways, ", or ")
	}
	return text + "."
}
