package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/scanlab"
)

func newScanCommand() *cobra.Command {
	var (
		schema      *schemaFlags
		variantName string
		asJSON      bool
	)
	cmd := &cobra.Command{
		Use:   "scan FILE (--columns DDL | --attributes FILE.json) SQL",
		Short: "Answer a query from a PostgreSQL table's file, with the lab's engine",
		Long: `Scan reads a table's file, with its segments FILE.1, FILE.2 and so on, and prints
the answer that the server would give, or the reason why it can't be sure of it.
Run VACUUM and CHECKPOINT first, so that the file is up to date and says which
rows are visible. Name the file in its data directory, which tells more than a
copy does. SQL has the form

  SELECT count(*) | count(COLUMN) | sum(COLUMN), ... FROM NAME
  [WHERE COLUMN = LITERAL | COLUMN IS [NOT] NULL]

sum takes integers, and = takes integers and text.`,
		Example: `  file=$PGDATA/$(psql -Atc "select pg_relation_filepath('large')")
  cacheprof scan $file --columns 'a int8 not null, b int8, c int8' \
      'select count(*), sum(a) from large where c is null'

  # With dropped or added columns, enums or domains, describe it from the catalog:
  psql -Atc "select json_agg(a order by attnum) from (
      select pg_attribute.*, format_type(atttypid, atttypmod) as atttype,
        collisdeterministic, getdatabaseencoding() as encoding,
        attrelid in (select inhparent from pg_inherits) as haschildren
      from pg_attribute left join pg_collation c on c.oid = attcollation
      where attrelid = 'large'::regclass and attnum > 0) a" > large.json
  cacheprof scan $file --attributes large.json --json 'select sum(c) from large'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("scan takes two arguments, a file and a query in quotes, but got %d", len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			variant, err := scanlab.ParseVariant(variantName)
			if err != nil {
				return usageError{err}
			}
			queries, err := schema.parse(cmd.Context(), args[1])
			if err != nil {
				return err
			}

			result, err := scanlab.ScanFile(cmd.Context(), args[0], queries[0], variant)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), result.Answer)
			return err
		},
	}
	schema = addSchemaFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&variantName, "variant", string(scanlab.Tuned), "scan as variant `V` of the lab")
	flags.BoolVar(&asJSON, "json", false, "print the answer and the counts of pages and tuples as JSON")
	cmd.MarkFlagsOneRequired("columns", "attributes")
	return cmd
}
