package reset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

const (
	accountsPerBranch = 100_000
	accountsPerPage   = 61
	branchesPerPage   = 226
)

// BalanceSQL is an account's balance, as an expression over its aid.
const BalanceSQL = "(aid - 1)::int8 * 7919 % 10007 - 5000"

// account returns row n of pgbench's accounts, counted from 0. pgbench starts every
// balance at 0, which would let a wrong sum go unnoticed, so these vary.
// It must agree with BalanceSQL.
func account(n int) (aid, bid, abalance int64) {
	return int64(n + 1), int64(n/accountsPerBranch + 1), int64(n)*7919%10_007 - 5000
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Tables are pgbench's accounts, and a branch for every 100,000 of them.
type Tables struct {
	rows                      int
	accountPages, branchPages []byte
	expectedGroups            func() map[int64]group
	expectedChecksum          func() uint64
}

// Bytes returns the memory that so many accounts need.
func Bytes(accounts int) int64 {
	branches := ceilDiv(accounts, accountsPerBranch)
	return int64(ceilDiv(accounts, accountsPerPage)+ceilDiv(branches, branchesPerPage)) * heap.PageSize
}

// Build writes the tables into memory, which must be Bytes(accounts) long and
// outside Go's heap. There must be at least one account.
func Build(accounts int, memory []byte) (*Tables, error) {
	split := ceilDiv(accounts, accountsPerPage) * heap.PageSize
	t := &Tables{rows: accounts, accountPages: memory[:split], branchPages: memory[split:Bytes(accounts)]}
	t.expectedGroups, t.expectedChecksum = sync.OnceValue(t.groups), sync.OnceValue(t.checksum)
	// The join reads only a branch's number, and table t is just that.
	err := errors.Join(build("accounts", accounts, t.accountPages), build("t", t.branches(), t.branchPages))
	if err != nil {
		return nil, err
	}
	for n := range accounts {
		aid, bid, abalance := account(n)
		block := n / accountsPerPage
		heap.Page(memory[block*heap.PageSize:]).Renumber(block, n%accountsPerPage+1, []int64{aid, bid, abalance}, 4)
	}
	return t, nil
}

// LoadAccounts replaces the accounts' pages with those of a server's file. It must have the same
// rows in the same places, since the plans check no bounds and the expected answers come from account.
func (t *Tables) LoadAccounts(path string) error {
	files, err := heap.FindFiles(path)
	if err != nil {
		return err
	}
	columns, err := sql.ParseColumns("aid int4, bid int4, abalance int4, filler char(84)")
	if err != nil {
		return err
	}
	same := files.Pages == t.Pages()
	n := 0 // the rows so far
	checker := heap.NewChecker(columns)
	checker.Visit = func(stored [][]byte) {
		aid, bid, abalance := account(n)
		for i, value := range [...]int64{aid, bid, abalance} {
			same = same && len(stored[i]) == 4 && int32(binary.LittleEndian.Uint32(stored[i])) == int32(value)
		}
		same = same && string(stored[3]) == storedFiller
		n++
	}
	for block := 0; same && block < t.Pages(); block++ {
		if err := files.Read(t.accountPages[block*heap.PageSize:][:heap.PageSize], block, checker); err != nil {
			return err
		}
		same = same && n == min((block+1)*accountsPerPage, t.rows)
	}
	if !same {
		return fmt.Errorf("%s does not hold just the %d accounts of the reset study", path, t.rows)
	}
	return nil
}

// storedFiller is 84 blanks behind a one-byte header.
var storedFiller = string([]byte{85<<1 | 1}) + strings.Repeat(" ", 84)

func build(name string, rows int, memory []byte) error {
	source, err := workload.Table{Name: name, Rows: rows}.Open()
	if err == nil {
		_, err = source.Fill(memory)
	}
	return err
}

// Pages returns the number of pages of accounts.
func (t *Tables) Pages() int { return len(t.accountPages) / heap.PageSize }

func (t *Tables) branches() int { return ceilDiv(t.rows, accountsPerBranch) }

type group struct {
	sum     int64
	average float64
}

// groups works out the answer to Join without reading the pages.
func (t *Tables) groups() map[int64]group {
	groups := map[int64]group{}
	for first := 0; first < t.rows; first += accountsPerBranch {
		count := min(accountsPerBranch, t.rows-first)
		var sum int64
		for n := range count {
			_, _, abalance := account(first + n)
			sum += abalance
		}
		_, bid, _ := account(first)
		groups[bid] = group{sum, float64(sum) / float64(count)}
	}
	return groups
}

// checksum does the same for Select, whose messages select.c describes.
func (t *Tables) checksum() (sum uint64) {
	var message, text []byte
	appendColumn := func(text []byte) {
		message = append(binary.BigEndian.AppendUint32(message, uint32(len(text))), text...)
	}
	blanks := []byte(storedFiller[1:])
	for n := range t.rows {
		message = binary.BigEndian.AppendUint16(message[:0], 4)
		aid, bid, abalance := account(n)
		for _, value := range [...]int64{aid, bid, abalance} {
			text = strconv.AppendInt(text[:0], value, 10)
			appendColumn(text)
		}
		appendColumn(blanks)
		message = append(message, make([]byte, 7)...)
		for i := 0; i+8 <= len(message); i += 8 {
			sum += binary.LittleEndian.Uint64(message[i:]) * uint64(i+1)
		}
	}
	return sum
}
