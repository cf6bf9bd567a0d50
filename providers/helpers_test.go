package providers_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.org/mds/dit"
	"example.org/mds/providers"
	"example.org/mds/schema"
)

var (
	builtin   = schema.Builtin()
	admin     = dit.Identity{DN: dn("cn=admin,o=x"), Admin: true}
	anonymous = dit.Identity{}
	errDown   = errors.New("down")
)

func dn(text string) schema.DN {
	parsed, err := builtin.ParseDN(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func filter(text string) *dit.Filter {
	parsed, err := dit.ParseFilter(builtin, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// attributes reads "name: value" lines.
func attributes(lines ...string) []dit.Attribute {
	var all []dit.Attribute
	for _, line := range lines {
		name, value, hasValue := strings.Cut(line, ": ")
		a, err := dit.NamedAttr(builtin, name)
		if err != nil {
			panic(err)
		}
		if hasValue {
			a.Values = []string{value}
		}
		all = append(all, a)
	}
	return all
}

func add(name string, lines ...string) *dit.Add {
	return &dit.Add{DN: dn(name), Attributes: attributes(lines...)}
}

func addHost(name string, lines ...string) *dit.Add {
	return add(name, append([]string{
		"objectClass: GlobusHost", "administrator: cn=admin,o=x", "type: t", "vendor: v", "model: m", "OStype: o", "OSversion: 1",
	}, lines...)...)
}

func modify(op dit.ModOp, name string, lines ...string) *dit.Modify {
	w := &dit.Modify{DN: dn(name)}
	for _, a := range attributes(lines...) {
		w.Mods = append(w.Mods, dit.Mod{Op: op, Attribute: a})
	}
	return w
}

func replace(name string, lines ...string) *dit.Modify { return modify(dit.ModReplace, name, lines...) }

func bind(attribute, provider string, ttl time.Duration) providers.Binding {
	return providers.Binding{Class: "GlobusHost", Attribute: attribute, Provider: provider, TTL: ttl}
}

const (
	hostA = "hn=a,o=x"
	hostB = "hn=b,o=x"
)

// A fixture is a view of o=x with the hosts a and b.
type fixture struct {
	testing.TB
	tree *dit.Tree
	view *providers.View
}

func newFixture(tb testing.TB, options providers.Options, rules ...dit.Rule) *fixture {
	tb.Helper()
	tree, err := dit.Open(dit.Config{Schema: builtin, Suffixes: []schema.DN{dn("o=x"), dn(providers.MetadataDN)}, Rules: rules})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = tree.Close() })
	f := &fixture{TB: tb, tree: tree}
	f.restart(options)
	f.store(add("o=x", "objectClass: organization"), addHost(hostA, "site: east"), addHost(hostB, "site: west"))
	return f
}

// restart replaces the view with a new one of the same tree.
func (f *fixture) restart(options providers.Options) {
	f.Helper()
	if f.view != nil {
		f.view.Close()
	}
	view, err := providers.NewView(f.Context(), f.tree, options)
	if err != nil {
		f.Fatal(err)
	}
	f.view = view
	f.Cleanup(view.Close)
}

// store writes past the view, as a seed file does.
func (f *fixture) store(writes ...dit.Write) {
	f.Helper()
	for _, w := range writes {
		if _, err := f.tree.Write(f.Context(), admin, w); err != nil {
			f.Fatal(err)
		}
	}
}

func (f *fixture) storeHosts(count int) {
	f.Helper()
	for i := range count {
		f.store(addHost("hn=h" + strconv.Itoa(i) + ",o=x"))
	}
}

// A caller is a session with assertions.
type caller struct {
	*fixture
	*providers.Session
}

func (f *fixture) as(who dit.Identity) caller { return caller{f, f.view.Session(who)} }

func (c caller) write(want dit.Code, w dit.Write) dit.Change {
	c.Helper()
	change, err := c.Write(c.Context(), w)
	if dit.CodeOf(err) != want {
		c.Fatalf("writing %s: code %d (%v), want %d", w.Target(), dit.CodeOf(err), err, want)
	}
	return change
}

func only(names ...string) func(*schema.AttributeType) bool {
	return func(t *schema.AttributeType) bool { return slices.Contains(names, t.Name()) }
}

func text(e *dit.Entry, attribute string) string {
	return strings.Join(slices.Collect(e.Values(builtin.Type(attribute))), "|")
}

// read returns the values of some attributes, separated by spaces.
func (c caller) read(name string, wanted ...string) string {
	e := c.Read(c.Context(), &dit.Query{Base: dn(name)}, only(wanted...)).Lookup(dn(name))
	values := make([]string, len(wanted))
	for i, attribute := range wanted {
		values[i] = text(e, attribute)
	}
	return strings.Join(values, " ")
}

func (c caller) expect(name, attribute, want string) {
	c.Helper()
	if got := c.read(name, strings.Fields(attribute)...); got != want {
		c.Errorf("%s of %s is %q, want %q", attribute, name, got, want)
	}
}

// search returns the RDNs of the matches, sorted and separated by spaces.
func (c caller) search(filterText string, wanted ...string) string {
	q := &dit.Query{Base: dn("o=x"), Scope: dit.Subtree, Filter: filter(filterText)}
	var names []string
	for e := range c.Read(c.Context(), q, only(wanted...)).Search(c.Context(), q, admin) {
		names = append(names, e.DN().RDN().String())
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (c caller) finds(filterText, want string) {
	c.Helper()
	if got := c.search(filterText); got != want {
		c.Errorf("%s finds %q, want %q", filterText, got, want)
	}
}

// A counter is a provider whose every attribute is the number of its calls about the entry.
type counter struct {
	mu               sync.Mutex
	calls            map[string]int
	running, busiest int
	delay            time.Duration
	down             bool
}

func (c *counter) Provide(ctx context.Context, request providers.Request) (providers.Values, error) {
	c.mu.Lock()
	if c.calls == nil {
		c.calls = map[string]int{}
	}
	c.calls[request.DN]++
	c.running++
	c.busiest = max(c.busiest, c.running)
	count, delay, down := c.calls[request.DN], c.delay, c.down
	c.mu.Unlock()
	defer c.change(func() { c.running-- })
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if down {
		return nil, errDown
	}
	values := providers.Values{}
	for _, name := range request.Bound {
		values[name] = []string{strconv.Itoa(count)}
	}
	return values, nil
}

func (c *counter) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

func (c *counter) expectCalls(tb testing.TB, want int) {
	tb.Helper()
	synctest.Wait()
	total := 0
	c.change(func() {
		for _, n := range c.calls {
			total += n
		}
	})
	if total != want {
		tb.Errorf("%d calls, want %d", total, want)
	}
}

func instance(name string, provider providers.Provider) providers.Instance {
	return providers.Instance{Config: providers.Config{Name: name}, Provider: provider}
}

// counted returns options in which the provider "p" is a counter.
func counted(c *counter, bindings ...providers.Binding) providers.Options {
	return providers.Options{Providers: []providers.Instance{instance("p", c)}, Bindings: bindings}
}

// watchful is a context that notes whether anybody prepared to wait on it.
type watchful struct {
	context.Context
	waited bool
}

func (w *watchful) Done() <-chan struct{} {
	w.waited = true
	return w.Context.Done()
}
