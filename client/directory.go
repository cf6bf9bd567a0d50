package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

const pageSize = 1000

// Values maps attribute names to their values, in LDAP's string form.
type Values map[string][]string

// First returns the first value of the attribute, named in any letter case, or
// "" if there is none.
func (v Values) First(name string) string {
	if values := v[name]; len(values) > 0 {
		return values[0]
	}
	for key, values := range v {
		if len(values) > 0 && strings.EqualFold(key, name) {
			return values[0]
		}
	}
	return ""
}

// Entry is one result of a search.
type Entry struct {
	DN     string
	Values Values
}

// Search returns the entries at or below base that match an LDAP filter, with
// the named attributes, or all of them if none is named. It always asks the
// server. Put text into a filter with ldap.EscapeFilter.
func (c *Client) Search(ctx context.Context, base, filter string, attributes ...string) ([]Entry, error) {
	// A filter that does not compile must not look like a broken connection.
	if _, err := ldap.CompileFilter(filter); err != nil {
		return nil, fmt.Errorf("filter %q: %w", filter, err)
	}
	attributes = slices.Clone(attributes)
	found, err := send(ctx, c, readAttempts, func(conn *connection) (*ldap.SearchResult, error) {
		request := &ldap.SearchRequest{BaseDN: base, Scope: ldap.ScopeWholeSubtree, Filter: filter, Attributes: attributes}
		return conn.SearchWithPaging(request, pageSize)
	})
	if err != nil {
		return nil, fmt.Errorf("searching %s: %w", base, err)
	}
	entries := make([]Entry, len(found.Entries))
	for i, e := range found.Entries {
		entries[i] = Entry{DN: e.DN, Values: make(Values, len(e.Attributes))}
		for _, a := range e.Attributes {
			entries[i].Values[a.Name] = a.Values
		}
	}
	return entries, nil
}

// Add creates an entry.
func (c *Client) Add(ctx context.Context, dn string, values Values) error {
	request := ldap.NewAddRequest(dn, nil)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		request.Attribute(name, slices.Clone(values[name]))
	}
	return c.write(ctx, "adding", dn, func(conn *connection) error { return conn.Add(request) })
}

// Write replaces the named attributes of an entry, all or none. An attribute
// with no values is removed. Reported and scoped values are written this way too.
func (c *Client) Write(ctx context.Context, dn string, values Values) error {
	request := ldap.NewModifyRequest(dn, nil)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		request.Replace(name, slices.Clone(values[name]))
	}
	return c.write(ctx, "writing", dn, func(conn *connection) error { return conn.Modify(request) })
}

// Delete removes an entry that has none below it.
func (c *Client) Delete(ctx context.Context, dn string) error {
	return c.write(ctx, "deleting", dn, func(conn *connection) error { return conn.Del(ldap.NewDelRequest(dn, nil)) })
}

func (c *Client) write(ctx context.Context, verb, dn string, request func(*connection) error) error {
	_, err := send(ctx, c, writeAttempts, func(conn *connection) (struct{}, error) {
		// This runs even if the caller has left, or the reply is lost.
		defer c.Forget(dn)
		return struct{}{}, request(conn)
	})
	if err != nil {
		return fmt.Errorf("%s %s: %w", verb, dn, err)
	}
	return nil
}
