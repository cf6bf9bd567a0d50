package providers_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"example.org/mds/dit"
	"example.org/mds/providers"
)

const (
	benchHosts       = 10_000
	benchMatches     = 100
	reportsPerSecond = 5000
)

// benchFixture has hosts whose cpuCount is stored, freeDisk cached and freeMemory reported.
// Each of the three is the host's number.
func benchFixture(b *testing.B) (c caller, reports []*dit.Modify) {
	b.Helper()
	echo := providers.Func(func(_ context.Context, request providers.Request) (providers.Values, error) {
		return providers.Values{"freeDisk": request.Stored["cpuCount"]}, nil
	})
	c = newFixture(b, providers.Options{
		Providers: []providers.Instance{instance("echo", echo)},
		Bindings:  []providers.Binding{bind("freeDisk", "echo", time.Hour), bind("freeMemory", providers.Report, time.Hour)},
	}).as(admin)
	name := func(i int) string { return "hn=h" + strconv.Itoa(i%benchHosts) + ",o=x" }
	for i := range benchHosts {
		c.write(dit.Success, addHost(name(i), "cpuCount: "+strconv.Itoa(i), "freeMemory: "+strconv.Itoa(i)))
	}
	for i := range 2 * benchHosts { // scattered, and each changes a value
		host := i * 7919 % benchHosts
		reports = append(reports, replace(name(host), "freeMemory: "+strconv.Itoa(host+1-i/benchHosts)))
	}
	return c, reports
}

// BenchmarkSearch times a range search that finds and encodes 100 of 10,000 hosts.
// With reports, the time includes making them, on the same goroutine.
func BenchmarkSearch(b *testing.B) {
	c, reports := benchFixture(b)
	next := 0
	for _, kind := range []struct {
		name, attribute string
		rate            float64
	}{
		{"stored", "cpuCount", 0}, {"cached", "freeDisk", 0}, {"reported", "freeMemory", 0},
		{"cached/during_reports", "freeDisk", reportsPerSecond}, {"reported/during_reports", "freeMemory", reportsPerSecond},
	} {
		b.Run(kind.name, func(b *testing.B) {
			q := &dit.Query{Base: dn("o=x"), Scope: dit.Subtree, Filter: dit.And(
				dit.AtLeast(builtin, kind.attribute, "5001"), dit.AtMost(builtin, kind.attribute, strconv.Itoa(5000+benchMatches)))}
			var reply []byte
			search := func() {
				selection := dit.Select(builtin, []string{"hn", kind.attribute}, false)
				access, found := c.Read(b.Context(), q, selection.Wants).Access(admin), 0
				reply = reply[:0]
				for e := range access.Snapshot().Search(b.Context(), q, admin) {
					reply, found = selection.AppendEncoded(reply, e, access), found+1
				}
				if found < benchMatches-1 {
					b.Fatalf("found %d hosts", found)
				}
			}
			search()
			started, sent := time.Now(), 0
			for b.Loop() {
				for ; float64(sent) < time.Since(started).Seconds()*kind.rate; sent++ {
					c.write(dit.Success, reports[next%len(reports)])
					next++
				}
				search()
			}
		})
	}
}

func BenchmarkReport(b *testing.B) {
	c, reports := benchFixture(b)
	for i := 0; b.Loop(); i++ {
		if _, err := c.Write(b.Context(), reports[i%len(reports)]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReadOfStoredAttributes(b *testing.B) {
	c, _ := benchFixture(b)
	q := &dit.Query{Base: dn("o=x"), Scope: dit.Subtree, Filter: filter("(site=east)")}
	for b.Loop() {
		selection := dit.Select(builtin, []string{"1.1"}, false)
		c.Read(b.Context(), q, selection.Wants)
	}
}
