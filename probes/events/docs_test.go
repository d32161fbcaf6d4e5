package events

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table of recipes in the docs")

const manual = "../../docs/events.md"

func recipeTable() string {
	columns := slices.DeleteFunc(slices.Clone(portable), func(p portableEvent) bool { return p.architected })
	table := "| CPUs |"
	for _, p := range columns {
		table += " `" + p.name + "` |"
	}
	table += "\n|---|" + strings.Repeat("---|", len(columns)) + "\n"
	for _, r := range recipes {
		table += "| " + r.name + " |"
		for _, p := range columns {
			enc, cell := r.events[p.name], "yes"
			switch {
			case enc.terms == "":
				cell = "no"
			case r.atom != nil && r.atom[p.name].terms == "":
				cell = "P-cores"
			case enc.precise && r.atom != nil && !r.atom[p.name].precise:
				cell = "precise on P-cores"
			case enc.precise:
				cell = "precise"
			}
			if enc.caveat != "" {
				cell += " †"
			}
			table += " " + cell + " |"
		}
		table += "\n"
	}
	return table
}

func TestTheDocsListEveryEventAndRecipe(t *testing.T) {
	text, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	meanings, _, _ := strings.Cut(string(text), "## Recipes")
	for _, name := range portableNames() {
		if !strings.Contains(meanings, "`"+name+"`") {
			t.Errorf("%s does not say what %s counts", manual, name)
		}
	}

	table := regexp.MustCompile(`\| CPUs \|.*\n(\|.*\n)*`)
	if *update {
		if err := os.WriteFile(manual, table.ReplaceAllLiteral(text, []byte(recipeTable())), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(table.Find(text)) != recipeTable() {
		t.Errorf("the table of recipes in %s is out of date: go test ./probes/events -update", manual)
	}
}
