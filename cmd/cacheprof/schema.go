package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/internal/lab"
	"github.com/cacheprof/cacheprof/scanlab"
)

// schemaFlags describe the table in a relation file.
type schemaFlags struct{ columns, attributes string }

func addSchemaFlags(cmd *cobra.Command) *schemaFlags {
	var f schemaFlags
	cmd.Flags().StringVar(&f.columns, "columns", "", "the table's columns, as `DDL` from its CREATE TABLE")
	cmd.Flags().StringVar(&f.attributes, "attributes", "", "a JSON `FILE` of the table's pg_attribute rows")
	cmd.MarkFlagsMutuallyExclusive("columns", "attributes")
	return &f
}

// parse checks the description of the table, and the queries against it.
func (f *schemaFlags) parse(queries ...string) (described lab.Description, parsed []scanlab.Query, err error) {
	described.Columns = f.columns
	if f.attributes != "" {
		if described.Attributes, err = readAttributes(f.attributes); err != nil {
			return described, nil, err
		}
	}
	schema, err := described.Schema()
	if err != nil && f.attributes != "" {
		return described, nil, fmt.Errorf("%s: %w", f.attributes, err)
	} else if err != nil {
		return described, nil, usagef("--columns: %w", err)
	}
	for _, text := range queries {
		query, err := scanlab.ParseQuery(schema, text)
		if err != nil {
			return described, nil, usagef("query: %w", err)
		}
		parsed = append(parsed, query)
	}
	return described, parsed, nil
}

// readAttributes reads enough for the parser to refuse a file that is too large.
func readAttributes(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, scanlab.MaxAttributesBytes+1))
}
