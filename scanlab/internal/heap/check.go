package heap

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

// A Checker accepts only pages that the engine, which checks no bounds, can scan safely.
// It notes what they hold.
type Checker struct {
	Contents

	// Visit, if set, is given the stored columns of each visible tuple; nil is NULL.
	Visit func(stored [][]byte)

	columns []sql.Column
	stored  [][]byte
}

// NewChecker returns a checker for the pages of a table with these columns.
func NewChecker(columns []sql.Column) *Checker {
	return &Checker{columns: columns, stored: make([][]byte, len(columns))}
}

const damaged = "the file is damaged, or was copied while the server wrote to it"

// Check checks the page with that block number.
func (c *Checker) Check(p Page, block int) error {
	if err := p.checkHeader(); err != nil {
		return fmt.Errorf("page %d: %w", block, err)
	}
	allVisible := p.field(pageFlags)&flagAllVisible != 0
	var used occupancy
	for item, items := 1, p.Items(); item <= items; item++ {
		t, err := p.tuple(item, &used)
		if err != nil {
			return fmt.Errorf("page %d, item %d: %w; %s", block, item, err, damaged)
		}
		if t == nil {
			continue
		}
		// Only a visible tuple must fit the columns: one that was rolled back
		// may have been written under a definition that was rolled back too.
		if visibility := t.visibility(); !allVisible && visibility != Visible {
			if visibility == Undecided {
				c.Undecided++
			}
			continue
		}
		stored, err := t.split(c.columns, c.stored)
		if err != nil {
			return fmt.Errorf("page %d, item %d: %w; either the file is damaged or these are not its columns; "+
				"if any was ever dropped, %s", block, item, err, sql.UseAttributes)
		}
		c.Visible++
		if missing := len(c.columns) - len(stored); missing > c.shortest.missing {
			c.shortest = shortTuple{missing, block, item}
		}
		if c.Visit != nil {
			c.Visit(stored)
		}
	}
	return nil
}

var zeroPage [PageSize]byte

func (p Page) checkHeader() error {
	lower, upper, special := p.field(pageLower), p.field(pageUpper), p.field(pageSpecial)
	if upper == 0 && bytes.Equal(p, zeroPage[:]) {
		return nil // the server extended the file, and never used the page
	}
	if err := p.checkVersion(); err != nil {
		return err
	}
	switch {
	case lower < pageHeader || lower > upper || upper > special || special > PageSize || special%maxAlign != 0:
		return fmt.Errorf("the header's bounds (lower %d, upper %d, special %d) are impossible; %s",
			lower, upper, special, damaged)
	case special != PageSize:
		return errors.New("this is a page of an index or a sequence, not of a table; " +
			"pg_relation_filepath('TABLE') names the table's file")
	case p.field(pageFlags)&^validPageFlags != 0:
		return fmt.Errorf("the header has unknown flags %#x; %s", p.field(pageFlags), damaged)
	case lower%pointerSize != 0 || p.Items() > maxItems:
		return fmt.Errorf("the line pointers can't end at byte %d; %s", lower, damaged)
	case lower == pageHeader && le.Uint64(p[pageHeader:]) != 0:
		// A table's page that has lost all its line pointers has zeros in their place.
		return errors.New("the page has contents but no line pointers, as in a free space map or a visibility map; " +
			"give the table's main file")
	}
	return nil
}

func (p Page) checkVersion() error {
	isPage := func(word int) bool {
		return word&0xff == layoutVersion && word >= 1024 && bits.OnesCount(uint(word>>8)) == 1
	}
	switch word := p.field(pageVersion); {
	case word == PageSize|layoutVersion:
		return nil
	case isPage(int(bits.ReverseBytes16(uint16(word)))):
		return errors.New("the page was written by a big-endian server; only little-endian files can be read")
	case isPage(word):
		return fmt.Errorf("the header gives a page size of %d bytes; only %d can be read", word&^0xff, PageSize)
	}
	return errors.New("there is no PostgreSQL page header; " +
		"the file is damaged, or is not a table's (pg_relation_filepath('TABLE') names that)")
}

// tuple returns an item's tuple with a sound header, or nil if the item has none.
func (p Page) tuple(item int, used *occupancy) (Tuple, error) {
	state, offset, length := p.item(item)
	switch {
	case state == Redirect && (offset < 1 || offset > p.Items()):
		return nil, fmt.Errorf("the line pointer redirects to item %d of %d", offset, p.Items())
	case (state == Redirect || state == Unused) && length != 0:
		return nil, fmt.Errorf("the line pointer has no tuple, yet a length of %d", length)
	case state != Normal:
		return nil, nil
	case length < minTuple:
		return nil, fmt.Errorf("the tuple has %d bytes, too few for a header", length)
	case offset < p.field(pageUpper) || offset+length > PageSize:
		return nil, fmt.Errorf("the tuple's %d bytes at offset %d lie outside the page's tuples", length, offset)
	case offset%maxAlign != 0:
		return nil, fmt.Errorf("the tuple's offset %d is not aligned", offset)
	case !used.claim(offset, length):
		return nil, errors.New("the tuple overlaps another")
	}
	t := Tuple(p[offset : offset+length])
	return t, t.checkHeader()
}

// occupancy marks the aligned words of a page that belong to a tuple.
type occupancy [PageSize / maxAlign]bool

// claim marks the words of a tuple, and reports whether all were free.
func (o *occupancy) claim(offset, length int) bool {
	words := o[offset/maxAlign : alignUp(offset+length, maxAlign)/maxAlign]
	for i, taken := range words {
		if taken {
			return false
		}
		words[i] = true
	}
	return true
}
