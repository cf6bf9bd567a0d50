package ldapd

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"example.org/mds/dit"
)

// maxSyncPoints bounds the old snapshots that are kept for clients who may come back.
const maxSyncPoints = 16

// A syncPoint is the content that a cookie stands for.
type syncPoint struct {
	csn string
	// owner is the identity and the request that the content was read with.
	owner  string
	access *dit.Access
	kept   time.Time
}

// syncPoints lets a client that returns with a recent cookie get only the
// difference. Any other client gets the whole content again.
type syncPoints struct {
	mu     sync.Mutex
	points []syncPoint
	serial uint32
}

// newCSN names a snapshot. OpenLDAP's replicas ignore writes from before their
// cookie's time, so that is the time of the last write. The other fields tell
// apart the snapshots that differ only in provided values or a cluster's sourced
// entries: the seconds since that write, which a restart does not set back, and a serial.
func (p *syncPoints) newCSN(s *dit.Snapshot) string {
	const countMask = 1<<24 - 1
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.serial == 0 {
		p.serial = rand.Uint32N(countMask / 2) // so that a cookie from before a restart is unknown
	}
	p.serial++
	at, _, _ := strings.Cut(dit.CSN(s.LastWrite()), "#")
	age := min(max(0, int64(time.Since(s.LastWrite())/time.Second)), countMask)
	return fmt.Sprintf("%s#%06x#000#%06x", at, age, p.serial&countMask)
}

func (p *syncPoints) keep(point syncPoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.points) == maxSyncPoints {
		p.points = slices.Delete(p.points, 0, 1)
	}
	point.kept = time.Now()
	p.points = append(p.points, point)
}

// take removes and returns a point, or one without access if there is none.
func (p *syncPoints) take(csn, owner string) syncPoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.points, func(point syncPoint) bool { return point.csn == csn && point.owner == owner })
	if i < 0 {
		return syncPoint{owner: owner}
	}
	point := p.points[i]
	p.points = slices.Delete(p.points, i, i+1)
	return point
}

func (p *syncPoints) expire(before time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.points = slices.DeleteFunc(p.points, func(point syncPoint) bool { return point.kept.Before(before) })
}
