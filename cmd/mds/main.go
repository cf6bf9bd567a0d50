// Command mds is an LDAP directory of hosts, and a broker that places groups of them.
package main

import "example.org/mds/cli"

func main() { cli.Main() }
