package provider

import (
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/convert"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/inplace"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/nodegroups"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/scan"
)

func migrateCommand() *cobra.Command {
	return migrate.Command(scan.Command(), convert.Command(), inplace.Command(), nodegroups.Command())
}
