package provider

import (
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate"
)

func migrateCommand() *cobra.Command {
	return migrate.Command()
}
