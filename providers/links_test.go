package providers_test

import (
	"strings"
	"testing"

	"example.org/mds/dit"
	"example.org/mds/providers"
)

const lan = "nn=lan,o=x"

func addNetwork(lines ...string) *dit.Add {
	return add(lan, append(lines, "objectClass: GlobusNetwork", "administrator: cn=admin,o=x")...)
}

func addInterface(host string) *dit.Add {
	return add("nin=0,"+host, "objectClass: GlobusNetworkInterface", "attachedNetwork: NN=LAN, o=x")
}

func TestReverseLinksFollowThePointers(t *testing.T) {
	f := newFixture(t, providers.Options{})
	f.store(addInterface(hostA), addNetwork("attachedInterface: cn=seeded,o=x"), addInterface(hostB),
		add("imageName=ip,"+lan, "objectClass: GlobusNetworkImage", "imageOf: "+lan),
		add("imageName=ip,"+hostA, "objectClass: GlobusHostImage", "imageOf: "+hostA, "networkImage: imageName=ip,"+lan))
	for range 2 {
		c := f.as(anonymous)
		c.expect(lan, "attachedInterface hasImage", "nin=0,hn=a,o=x|nin=0,hn=b,o=x imageName=ip,"+lan)
		c.finds("(imageMember=imageName=ip,hn=a,o=x)", "imageName=ip")
		f.restart(providers.Options{})
	}
	c := f.as(admin)
	c.write(dit.Success, &dit.Rename{DN: dn(hostB), NewDN: dn("hn=c,o=x"), DeleteOldRDN: true})
	c.expect(lan, "attachedInterface", "nin=0,hn=a,o=x|nin=0,hn=c,o=x")
	c.write(dit.Success, replace(lan, "bandwidth: 10"))
	c.expect(lan, "attachedInterface", "nin=0,hn=a,o=x|nin=0,hn=c,o=x")
	c.write(dit.Success, replace("nin=0,"+hostA, "attachedNetwork: "+hostA))
	c.write(dit.Success, &dit.Delete{DN: dn("nin=0,hn=c,o=x")})
	c.finds("(attachedInterface=*)", "")
	c.write(dit.ConstraintViolation, replace(lan, "attachedInterface: "+hostA))
	c.write(dit.ConstraintViolation, addHost("hn=d,o=x", "hasImage: "+hostA))
}

func TestLikeEntriesKeepOneOrderOfAttributes(t *testing.T) {
	c := newFixture(t, reported()).as(admin)
	for host, steps := range map[string][]dit.Write{
		hostA: {replace(hostA, "freeMemory: 1"), replace(hostA, "latencyTo: b 1"), add("imageName=ip,"+hostA, "objectClass: GlobusHostImage", "imageOf: "+hostA)},
		hostB: {add("imageName=ip,"+hostB, "objectClass: GlobusHostImage", "imageOf: "+hostB), replace(hostB, "latencyTo: a 1"), replace(hostB, "freeMemory: 1")},
	} {
		for _, w := range steps {
			c.write(dit.Success, w)
			c.view.Snapshot()
		}
		var names []string
		for _, a := range c.view.Snapshot().Lookup(dn(host)).Attributes() {
			names = append(names, a.Type.Name())
		}
		if got := strings.Join(names, " "); !strings.HasSuffix(got, "hasImage freeMemory latencyTo") {
			t.Errorf("%s has %s", host, got)
		}
	}
}

func TestAReverseLinkRevealsNoHiddenEntry(t *testing.T) {
	load := providers.Binding{Class: "GlobusNetwork", Attribute: "currentLoad", Provider: providers.Report, TTL: -1}
	f := newFixture(t, providers.Options{Bindings: []providers.Binding{load}},
		dit.Rule{To: dn(hostB), By: dit.Anyone}, dit.Rule{To: dn(lan), By: dit.Users, Allow: dit.AllowWrite})
	f.store(addNetwork(), addInterface(hostA), addInterface(hostB))
	f.as(admin).finds("(attachedInterface=nin=0,hn=b,o=x)", "nn=lan")
	c := f.as(dit.Identity{DN: dn("cn=u,o=x")})
	c.expect(lan, "attachedInterface", "nin=0,hn=a,o=x")
	c.finds("(attachedInterface=nin=0,hn=b,o=x)", "")
	c.finds("(&(nn=lan)(!(attachedInterface=nin=0,hn=b,o=x)))", "nn=lan")
	probe := replace(lan, "currentLoad: 0.5")
	if change := c.write(dit.Success, probe); text(change.Before, "attachedInterface")+text(change.After, "attachedInterface") != "" {
		t.Error("a write's entries have the links")
	}
	probe.Assert = filter("(attachedInterface=nin=0,hn=b,o=x)")
	c.write(dit.AssertionFailed, probe)
}
