package client

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.org/mds/ttlcache"
)

// A cache holds values under the DN as the caller spelt it, so that a hit
// parses nothing. Writes reach every spelling through a counter.
type cache struct {
	values *ttlcache.Cache[*record]
	// loads keeps nothing: it lets concurrent misses share a request.
	loads *ttlcache.Cache[[]*record]
	// writes counts the writes to the entries whose names hash alike.
	writes [4096]atomic.Uint64
	seed   maphash.Seed

	bindings *ttlcache.Cache[*metadata]
	current  atomic.Pointer[metadata]
	// due is when a hit should next have the bindings read.
	due atomic.Pointer[time.Time]
}

func newCache(size int) *cache {
	return &cache{
		values: ttlcache.New[*record](ttlcache.Options{MaxEntries: size}),
		loads:  ttlcache.New[[]*record](ttlcache.Options{}), seed: maphash.MakeSeed(),
		bindings: ttlcache.New[*metadata](ttlcache.Options{}),
	}
}

// A record is an attribute's values, and what must hold for them to be served.
type record struct {
	values []string
	// expires is zero for a constant.
	expires time.Time
	// metadata gave the lifetime.
	metadata *metadata
	// counter stood at writes before the values were asked for.
	counter *atomic.Uint64
	writes  uint64
	// process is the connection that the values end with, if their scope is that.
	process *connection
}

func valueKey(dn, attribute string) string { return attribute + "\x00" + dn }

func (c *cache) get(dn, attribute string) ([]string, bool) {
	item, found := c.values.Peek(valueKey(dn, attribute), ttlcache.Forever)
	r := item.Value
	if !found || r.metadata != c.current.Load() || r.counter.Load() != r.writes ||
		!r.expires.IsZero() && time.Until(r.expires) <= 0 || r.process != nil && r.process.IsClosing() {
		return nil, false
	}
	return r.values, true
}

// counter is chosen by the values in the entry's own RDN, which every spelling of its name has.
func (c *cache) counter(dn *ldap.DN) *atomic.Uint64 {
	var hash uint64
	if len(dn.RDNs) > 0 {
		for _, part := range dn.RDNs[0].Attributes {
			hash += maphash.String(c.seed, fold(part.Value))
		}
	}
	return &c.writes[hash%uint64(len(c.writes))]
}

// Forget drops what is cached of an entry. The client's own writes do so
// already: call it on learning of someone else's.
func (c *Client) Forget(dn string) {
	name, err := ldap.ParseDN(dn)
	if err != nil {
		return
	}
	c.cache.counter(name).Add(1)
	if depth := len(name.RDNs); depth > 0 && strings.EqualFold(name.RDNs[depth-1].String(), metadataDN) {
		c.cache.bindings.Clear()
		c.cache.current.Store(nil)
	}
}

// Read returns the named attributes of an entry, under the names as given and
// without those that have no value. A cached value is never older than its TTL,
// counted from when the server obtained it. One request fetches all the others.
func (c *Client) Read(ctx context.Context, dn string, attributes ...string) (Values, error) {
	// This is small enough to inline, so the map can live on the caller's stack.
	values := Values{}
	return values, c.read(ctx, dn, attributes, values)
}

func (c *Client) read(ctx context.Context, dn string, attributes []string, values Values) error {
	if len(attributes) == 0 {
		return fmt.Errorf("reading %s: no attribute is named", dn)
	}
	var missing []string
	for _, name := range attributes {
		if cached, found := c.cache.get(dn, name); !found {
			missing = append(missing, name)
		} else if len(cached) > 0 {
			values[name] = slices.Clone(cached)
		}
	}
	if missing == nil {
		c.refreshMetadata()
		return nil
	}
	records, err := c.load(ctx, dn, missing)
	if err != nil {
		clear(values)
		return fmt.Errorf("reading %s: %w", dn, err)
	}
	for i, r := range records {
		if len(r.values) > 0 {
			values[missing[i]] = slices.Clone(r.values)
		}
	}
	return nil
}

// load returns a record for each attribute, and caches those that may be.
func (c *Client) load(ctx context.Context, dn string, attributes []string) ([]*record, error) {
	if slices.Contains(attributes, "*") || slices.Contains(attributes, "+") {
		return nil, errors.New("name each attribute, or use Search")
	}
	name, err := ldap.ParseDN(dn)
	if err != nil {
		return nil, err
	}
	m, err := c.metadata(ctx)
	if err != nil {
		return nil, err
	}
	counter := c.cache.counter(name)
	writes := counter.Load()
	// With the count in its key, a read never joins one that began before a write.
	key := valueKey(dn, fmt.Sprintf("%d %q", writes, attributes))
	item, err := c.cache.loads.Get(ctx, key, ttlcache.Lifetime{}, func(ctx context.Context) ([]*record, error) {
		reply, err := send(ctx, c, readAttempts, func(conn *connection) (reply, error) { return fetch(conn, m, dn, attributes) })
		if err != nil {
			return nil, err
		}
		records := make([]*record, len(attributes))
		for i, attribute := range attributes {
			r := &record{values: reply.values[m.attribute(attribute)], metadata: m, counter: counter, writes: writes}
			if life := reply.lifetime(r, name, attribute, c.config.StoredTTL); life != 0 && c.life.Err() == nil {
				c.cache.values.Set(valueKey(dn, attribute), r, ttlcache.Lifetime{TTL: life})
			}
			records[i] = r
		}
		return records, nil
	})
	return item.Value, err
}

// A reply is an entry as the server gave it. Its maps go by metadata.attribute.
type reply struct {
	conn    *connection
	asked   time.Time
	values  map[string][]string
	sources map[string]source
}

// A source is a value of valueSource.
type source struct {
	age time.Duration
	// fresh is false if the value is stale, or if its age could not be read.
	fresh bool
}

func fetch(conn *connection, m *metadata, dn string, attributes []string) (reply, error) {
	r := reply{conn: conn, asked: time.Now(), values: map[string][]string{}, sources: map[string]source{}}
	e, err := readEntry(conn, dn, slices.Concat(attributes, []string{"objectClass", "valueSource"})...)
	if err != nil {
		return r, err
	}
	for _, a := range e.Attributes {
		r.values[m.attribute(a.Name)] = a.Values
	}
	for _, line := range r.values[m.attribute("valueSource")] {
		attribute, rest, _ := strings.Cut(line, " ")
		_, rest, _ = strings.Cut(rest, " age=")
		text, flags, _ := strings.Cut(rest, " ")
		age, err := strconv.ParseFloat(text, 64)
		r.sources[m.attribute(attribute)] = source{seconds(age), err == nil && !strings.Contains(flags, "stale")}
	}
	return r, nil
}

func readEntry(conn *connection, dn string, attributes ...string) (*ldap.Entry, error) {
	found, err := conn.Search(&ldap.SearchRequest{BaseDN: dn, Filter: "(objectClass=*)", Attributes: attributes})
	if err != nil {
		return nil, err
	}
	if len(found.Entries) == 0 {
		return nil, ldap.NewError(ldap.LDAPResultNoSuchObject, fmt.Errorf("%s cannot be read", dn))
	}
	return found.Entries[0], nil
}

// lifetime sets the record's expiry and scope, and returns how long to keep it: 0 is not at all.
func (reply reply) lifetime(r *record, dn *ldap.DN, attribute string, storedTTL time.Duration) time.Duration {
	m := r.metadata
	attribute = m.attribute(attribute)
	from, provided := reply.sources[attribute]
	b := m.binding(dn, reply.values[m.attribute("objectClass")], attribute)
	left := storedTTL
	switch {
	case b == nil && !provided && attribute != m.attribute("valueSource"):
	case b == nil || !from.fresh:
		// A provider that is failing or has not reported may do so at any moment.
		return 0
	default:
		if b.process {
			r.process = reply.conn
		}
		if b.ttl < 0 {
			return ttlcache.Forever
		}
		left = b.ttl - from.age
	}
	// The server measured the age after this request began, so this errs on the early side.
	r.expires = reply.asked.Add(left)
	return max(time.Until(r.expires), 0)
}

func seconds(x float64) time.Duration { return time.Duration(x * float64(time.Second)) }
