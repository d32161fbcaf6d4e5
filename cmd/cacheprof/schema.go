package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/scanlab"
)

// schemaFlags describe the table in a relation file.
type schemaFlags struct {
	columns, attributes string
	// json is what parse has read from the file of attributes, which may be a pipe.
	json strings.Builder
}

func addSchemaFlags(cmd *cobra.Command) *schemaFlags {
	var f schemaFlags
	cmd.Flags().StringVar(&f.columns, "columns", "", "the table's columns, as `DDL` from its CREATE TABLE")
	cmd.Flags().StringVar(&f.attributes, "attributes", "", "a JSON `FILE` of the table's pg_attribute rows")
	cmd.MarkFlagsMutuallyExclusive("columns", "attributes")
	return &f
}

// parse checks the description of the table, and the queries against it.
func (f *schemaFlags) parse(ctx context.Context, queries ...string) (parsed []scanlab.Query, err error) {
	schema, err := f.schema(ctx)
	if err != nil {
		return nil, err
	}
	for _, text := range queries {
		query, err := scanlab.ParseQuery(schema, text)
		if err != nil {
			return nil, usagef("query: %w", err)
		}
		parsed = append(parsed, query)
	}
	return parsed, nil
}

func (f *schemaFlags) schema(ctx context.Context) (schema scanlab.Schema, err error) {
	if f.attributes == "" {
		if schema, err = scanlab.ParseColumns(f.columns); err != nil {
			err = usagef("--columns: %w", err)
		}
		return schema, err
	}
	// The file may be a pipe, as from <(psql ...). O_NONBLOCK keeps open from waiting for its
	// writer, which no signal would interrupt, and closing the file interrupts a read.
	file, err := os.OpenFile(f.attributes, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return schema, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	if schema, err = scanlab.ReadAttributes(io.TeeReader(file, &f.json)); err != nil {
		err = fmt.Errorf("%s: %w", f.attributes, cmp.Or(context.Cause(ctx), err))
	}
	return schema, err
}
