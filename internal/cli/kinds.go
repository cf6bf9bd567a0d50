package cli

// The kinds of provider that every mds has.
import (
	_ "example.org/mds/providers/exec" // registers its kind, as do the others
)
