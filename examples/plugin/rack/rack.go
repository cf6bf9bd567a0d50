// Package rack is a plug-in that works out a host's site from its name:
// r12-n07 stands in rack r12.
package rack

import (
	"context"
	"fmt"
	"strings"

	"example.org/mds/providers"
)

func init() { providers.Register("rack", newProvider) }

type provider struct {
	Room string `yaml:"room"`
}

func newProvider(config providers.Config) (providers.Provider, error) {
	p := &provider{Room: "main"}
	return p, config.Decode(p)
}

func (p *provider) Provide(_ context.Context, request providers.Request) (providers.Values, error) {
	name := request.Stored.First("hostName")
	rack, _, found := strings.Cut(name, "-")
	if !found {
		return nil, fmt.Errorf("%q names no rack", name)
	}
	return providers.Values{"site": {p.Room + "/" + rack}}, nil
}
