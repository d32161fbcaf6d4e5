// Cacheprof shows which code paths miss the cache, whether that memory is local
// or remote, and whether a change is really faster under each NUMA placement.
//
// To repeat PostgreSQL's NUMA prefetch experiment on this host:
//
//	cacheprof lab numa
//
// Run "cacheprof help" for the other commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	// A signal only cancels the context, so that a command keeps what it has measured.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := execute(ctx, newRootCommand())
	stop()
	os.Exit(status)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "cacheprof",
		Short:         "Find the code that waits for memory, and test changes under NUMA placements",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newLabCommand(), newLabWorkerCommand(), newScanCommand(),
		newStatCommand(), newRecordCommand(), newTopCommand(), newFlameCommand(),
		newCompareCommand(), newPgCommand(), newReportCommand(),
		newDoctorCommand(), newSelftestCommand(),
	)
	return root
}
