package flame_test

import (
	"bytes"
	"fmt"
	"log"
	"runtime/pprof"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/flame"
)

// Any pprof profile will do. This one is of the program's own goroutines.
func ExampleWriteSVG() {
	var saved bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&saved, 0); err != nil {
		log.Fatal(err)
	}
	p, err := profile.Parse(&saved)
	if err != nil {
		log.Fatal(err)
	}

	var picture strings.Builder
	if err := flame.WriteSVG(&picture, p, flame.Options{Title: "Goroutines", Inverted: true}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Split(picture.String(), "\n")[1])
	// Output: <title>Goroutines</title>
}
