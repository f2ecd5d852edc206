package display

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// Text returns s on one line, with escapes in place of whatever a terminal
// would obey: control codes, direction overrides and stray bytes.
func Text(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// Table is rows under a heading, in aligned columns.
type Table struct {
	heading []string
	rows    [][]string
}

// NewTable returns a table with no rows.
func NewTable(heading ...string) *Table { return &Table{heading: heading} }

// Add appends a row. An empty cell shows as a dash.
func (t *Table) Add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(Text(cell), "-")
	}
	t.rows = append(t.rows, row)
}

// Write writes a blank line and the table, or nothing if it has no rows.
func (t *Table) Write(w io.Writer, indent string) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintln(w)
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{t.heading}, t.rows...) {
		fmt.Fprintln(columns, indent+strings.Join(row, "\t"))
	}
	_ = columns.Flush() // like the Fprint calls: an error could not be shown either
}
