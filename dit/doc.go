// Package dit is the directory tree: immutable entries behind copy-on-write
// snapshots, with filters, automatic indexes, access rules and a durable store.
//
// A reader takes a [Snapshot] from the [Tree] and holds no lock. The change feed
// is [Tree.Changed] with [Snapshot.Changes]: a follower waits, then takes the
// difference from the last snapshot that it saw, so a slow one holds up nobody.
//
// A function that takes a context calls its Done method before it first waits
// or does long work, and not at all when it finishes at once.
package dit
