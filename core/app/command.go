package app

import "github.com/spf13/cobra"

// Command returns the program that [Main] runs, for tests and for generating its documentation.
func Command(definition Definition) *cobra.Command { return newRoot(definition) }
