package compare

import (
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
)

// maxSettings bounds a sweep, every setting of which runs in every round.
const maxSettings = 1000

// A Parameter takes each of its values in turn, wherever {Name} stands.
type Parameter struct {
	Name   string
	Values []string
}

// List returns the parameter whose values are separated by commas. As in hyperfine, a backslash
// takes that meaning from a comma or another backslash, and is otherwise itself.
func List(name, list string) Parameter {
	const separator = "\x00" // no argument of a program can hold it
	marked := strings.NewReplacer(`\\`, `\`, `\,`, ",", ",", separator).Replace(list)
	return Parameter{Name: name, Values: strings.Split(marked, separator)}
}

func (p Parameter) isUsedIn(script string) bool { return strings.Contains(script, "{"+p.Name+"}") }

// isSecretIn reports whether the parameter stands where a password does, as in PGPASSWORD={name}.
func (p Parameter) isSecretIn(scripts []string) bool {
	const marker = "theParametersValue"
	return slices.ContainsFunc(scripts, func(script string) bool {
		marked := expand(script, map[string]string{p.Name: marker})
		return strings.Count(render.MaskSecrets(marked), marker) < strings.Count(marked, marker)
	})
}

// mask is shown in place of a value that is a password.
const mask = "***"

// labels returns what to show for each value: no password, and nothing twice.
func (p Parameter) labels(scripts []string) map[string]string {
	isSecret := p.isSecretIn(scripts)
	labels := map[string]string{}
	var taken []string
	for _, value := range p.Values {
		label := render.MaskSecrets(value)
		if isSecret {
			label = mask
		}
		labels[value] = unique(label, taken)
		taken = append(taken, labels[value])
	}
	return labels
}

// decimal is narrower than what package big reads, where 1e-999999 takes minutes to step through.
var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?$`)

// Scan returns the parameter that runs from first to last in steps. All three
// are decimal numbers, added exactly, so that 0.1 reaches 0.3.
func Scan(name, first, last, step string) (Parameter, error) {
	var numbers []*big.Rat
	for _, text := range []string{first, last, step} {
		if !decimal.MatchString(text) {
			return Parameter{}, fmt.Errorf("parameter %s: %q is not a decimal number, with an exponent of two digits at most",
				name, text)
		}
		n, _ := new(big.Rat).SetString(text)
		numbers = append(numbers, n)
	}
	value, end, stride := numbers[0], numbers[1], numbers[2]
	if stride.Sign() <= 0 || value.Cmp(end) > 0 {
		return Parameter{}, fmt.Errorf("parameter %s: cannot get from %s up to %s in steps of %s",
			name, first, last, step)
	}
	p := Parameter{Name: name}
	for ; value.Cmp(end) <= 0 && len(p.Values) <= maxSettings; value.Add(value, stride) {
		digits, _ := value.FloatPrec()
		p.Values = append(p.Values, value.FloatString(digits))
	}
	return p, nil
}

// combinations returns every setting of the parameters. Without any, that is one empty setting.
func combinations(parameters []Parameter) ([]map[string]string, error) {
	settings := []map[string]string{nil}
	for _, p := range parameters {
		if _, twice := settings[0][p.Name]; twice {
			return nil, fmt.Errorf("parameter %s is given twice", p.Name)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(p.Values)))) < len(p.Values) {
			return nil, fmt.Errorf("parameter %s has the same value twice", p.Name)
		}
		if len(settings)*len(p.Values) > maxSettings {
			return nil, fmt.Errorf("the sweep has more than %d settings; use fewer values", maxSettings)
		}
		var wider []map[string]string
		for _, setting := range settings {
			for _, value := range p.Values {
				next := map[string]string{p.Name: value}
				maps.Copy(next, setting)
				wider = append(wider, next)
			}
		}
		settings = wider
	}
	return settings, nil
}

// expand fills the parameters in. It leaves other braces, which may be the shell's.
func expand(text string, params map[string]string) string {
	var pairs []string
	for name, value := range params {
		pairs = append(pairs, "{"+name+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
