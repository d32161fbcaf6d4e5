package symbols

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

// copySuffix matches what compilers add to the name of a function's
// specialised copies and of the pieces that they split from it.
var copySuffix = regexp.MustCompile(
	`(\.(cold|part|isra|constprop|lto_priv|llvm|localalias|specialized|__uniq)(\.\d+)?)+$`)

// readable returns a symbol as the source has it, without its parameters.
func readable(symbol string) string {
	if callee, ok := strings.CutSuffix(symbol, elffile.PLTSuffix); ok {
		return demangled(callee, demangle.NoParams) + elffile.PLTSuffix
	}
	return demangled(symbol, demangle.NoParams)
}

func demangled(symbol string, options ...demangle.Option) (name string) {
	symbol = copySuffix.ReplaceAllString(symbol, "")
	// The demangler is not written for hostile names.
	defer func() {
		if recover() != nil {
			name = symbol
		}
	}()
	const maxLengthLog2 = 12 // a short name can expand exponentially
	return demangle.Filter(symbol, append(options, demangle.MaxLength(maxLengthLog2))...)
}

// isMangled reports whether a symbol is C++'s or Rust's.
func isMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}
