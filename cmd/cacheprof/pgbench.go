package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/postgres"
)

func addPgbenchFlags(cmd *cobra.Command, o *postgres.PgbenchOptions) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Mixes, "pgbench", nil, "run pgbench on the mix `SCRIPT[@WEIGHT],...` of files or "+
		strings.Join(postgres.BuiltInScripts, ", ")+"; may be repeated, and each mix gets its own rows")
	flags.IntVarP(&o.Scale, "scale", "s", 0,
		fmt.Sprintf("make pgbench's tables at the scale factor `N` (default %d)", postgres.DefaultScale))
	flags.IntSliceVarP(&o.Clients, "clients", "c", []int{1}, "give pgbench each of the numbers of clients `N,...`")
	flags.StringVarP(&o.Protocol, "protocol", "M", "simple",
		"send pgbench's queries in this `MODE`: simple, extended or prepared")
	o.Duration = 5 * time.Second
	flags.VarP((*seconds)(&o.Duration), "duration", "T", "time each run of pgbench for this `DURATION`")
	flags.StringArrayVarP(&o.Variables, "define", "D", nil, "give pgbench's scripts the variable `NAME=VALUE`")
}

func checkPgbenchFlags(cmd *cobra.Command, o postgres.PgbenchOptions) error {
	changed := cmd.Flags().Changed
	for _, name := range []string{"scale", "clients", "protocol", "duration", "define"} {
		if changed(name) && len(o.Mixes) == 0 {
			return usagef("--%s needs --pgbench", name)
		}
	}
	if changed("scale") && (o.Scale < 1 || o.Scale > postgres.MaxScale) {
		return usagef("--scale must be from 1 to %d", postgres.MaxScale)
	}
	return nil
}

// seconds is a duration that may also be a bare number of seconds, as pgbench takes it.
type seconds time.Duration

func (s *seconds) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	*s = seconds(d)
	return err
}

func (s *seconds) String() string { return time.Duration(*s).String() }
func (s *seconds) Type() string   { return "duration" }
