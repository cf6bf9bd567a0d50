package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.org/mds/conf"
	"example.org/mds/schema"
)

// localSchema has the built-in attributes, and the configuration's if its files can be read.
func localSchema(configFile string) *schema.Schema {
	config, err := conf.Load(configFile)
	if err != nil {
		return schema.Builtin()
	}
	var paths []string
	for _, file := range config.Schemas {
		paths = append(paths, file.Value)
	}
	if loaded, err := schema.Load(paths...); err == nil {
		return loaded
	}
	return schema.Builtin()
}

// completeAttributes offers the attribute names that fit, each followed by suffix.
// It asks no server, since a key press must neither wait nor ask for a password.
func completeAttributes(server *remote, suffix string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (names []string, directive cobra.ShellCompDirective) {
		for _, t := range localSchema(server.config).Types() {
			if strings.HasPrefix(strings.ToLower(t.Name()), strings.ToLower(typed)) {
				names = append(names, t.Name()+suffix)
			}
		}
		if directive = cobra.ShellCompDirectiveNoFileComp; suffix != "" {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		slices.Sort(names)
		return names, directive
	}
}
