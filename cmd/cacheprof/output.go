package main

import (
	"bytes"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// writeOutput prints what fill writes, or saves it if output names a file. If fill fails, nothing
// is written. A signal gives it up, since it has nothing to keep and may be waiting on a pipe.
func writeOutput(cmd *cobra.Command, output string, fill func(io.Writer) error) error {
	var text bytes.Buffer
	flush := func(w io.Writer) error {
		_, err := text.WriteTo(w)
		return err
	}
	done := make(chan error, 1)
	go func() {
		err := fill(&text)
		if err == nil && output == "" {
			err = flush(cmd.OutOrStdout())
		}
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return context.Cause(cmd.Context())
	case err := <-done:
		if err != nil || output == "" {
			return err
		}
		return safefile.Write(output, flush)
	}
}
