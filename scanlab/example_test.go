package scanlab_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cacheprof/cacheprof/scanlab"
)

func Example() {
	schema, err := scanlab.ParseColumns("a int8 not null, b int8 not null, c int8")
	if err != nil {
		log.Fatal(err)
	}
	query, err := scanlab.ParseQuery(schema, "select count(*), sum(a), sum(c) from large")
	if err != nil {
		log.Fatal(err)
	}
	// In a server's data folder, pg_relation_filepath('large') names the file.
	result, err := scanlab.ScanFile(context.Background(), "testdata/large.heap", query, scanlab.Tuned)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Answer)
	// Output: 4000 | 8002000 | 590733
}
