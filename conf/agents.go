package conf

import (
	"cmp"
	"time"
)

// Agents lets enrolled agents register their hosts.
type Agents struct {
	// Base is the parent of their hosts. It defaults to the first suffix.
	Base Text `yaml:"base"`
	// TTL is how long a host and its values outlast the agent's last report.
	TTL  time.Duration `yaml:"ttl"`
	Line int           `yaml:"-" strictyaml:"line"`
}

func (v *validator) agents() {
	a := v.Agents
	if a == nil {
		return
	}
	if a.TTL = cmp.Or(a.TTL, 30*time.Second); a.TTL < time.Second || a.TTL > time.Hour {
		v.fail(a.Line, "agents.ttl", "must be from 1s to 1h")
	}
	if a.Base.Value == "" && len(v.Suffixes) > 0 {
		a.Base = v.Suffixes[0]
	}
}
