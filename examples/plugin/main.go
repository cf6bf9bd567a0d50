// Command plugin is mds with one more kind of provider.
package main

import (
	"example.org/mds/cli"

	_ "example.org/mds/examples/plugin/rack" // registers the kind
)

func main() { cli.Main() }
