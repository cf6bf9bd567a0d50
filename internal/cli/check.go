package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.org/mds/conf"
	"example.org/mds/internal/server"
)

func checkCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a configuration with its schemas and seed files",
		Long: `Check a configuration with its schemas, seed files, certificates and providers,
as a first start would. Nothing is written, so it is safe beside a running server.`,
		Args: cobra.MaximumNArgs(1),
	}
	configFlag(cmd, &path)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			if cmd.Flags().Changed("config") {
				return errors.New("name the configuration once, as FILE or with --config")
			}
			path = args[0]
		}
		config, err := conf.Load(path)
		if err != nil {
			return err
		}
		entries, err := server.Check(cmd.Context(), config)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s is valid (schema files: %d, seed entries: %d, providers: %d, access rules: %d)\n",
			cmp.Or(printable(path), "The default configuration"), len(config.Schemas), entries, len(config.Providers), len(config.Access))
		return nil
	}
	return cmd
}
