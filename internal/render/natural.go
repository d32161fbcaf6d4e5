package render

import (
	"fmt"
	"regexp"
	"strings"
)

var digits = regexp.MustCompile(`\d+`)

// NaturalKey returns a text to sort a name by, so that q2 comes before q10.
func NaturalKey(name string) string {
	return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
}

// CompareNatural orders two names by their NaturalKey.
func CompareNatural(a, b string) int { return strings.Compare(NaturalKey(a), NaturalKey(b)) }
