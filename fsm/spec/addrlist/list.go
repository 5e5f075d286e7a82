package addrlist

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"opsmesh/fsm/spec/yamldoc"
)

var (
	// addressLike tells an address, even a mistyped one, from a word of a title or a note.
	addressLike = regexp.MustCompile(`^\d+[.,]+\w+[.,]|^\S*[.,]\d+[.,]\d+[.,]\d|^[[:xdigit:]:]*::[[:xdigit:]]*(\W|$)|^([[:xdigit:]]+:){6}`)
	dottedDate  = regexp.MustCompile(`^(\d\d?\.\d\d?\.(19|20)\d\d|(19|20)\d\d\.\d\d?\.\d\d?)\W?$`)
	// numberLike is what a spreadsheet leaves of an address that it took for a number.
	numberLike = regexp.MustCompile(`^\d+[.,]\d+(E\+\d+)?$|^\d{7,}$`)

	comment     = regexp.MustCompile(`(^|\s)#.*`)
	spacedRange = regexp.MustCompile(`(\d) *([-/]) *(\d)`)
	notLetters  = regexp.MustCompile(`[^a-z]`)

	// addressColumns are the headers of the column to read, best first.
	addressColumns = []string{
		"floatingipaddress", "floatingip", "publicipaddress", "publicip", "publicaddress", "externalip",
		"ipaddress", "ipaddresses", "ip", "ips", "address", "addresses", "cidr",
	}
)

// Parse reads addresses, blocks and ranges from a file: plain text, or a table with or without a title
// and a header. Any line that it cannot be sure of is an error.
func Parse(file yamldoc.File) ([]string, error) {
	rows, err := readRows(file.Content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	rows, column := skipHeading(rows)
	if column < 0 && len(rows) > 1 && !rows[0].leadsWithAddress() && rows[1].leadsWithAddress() && rows[0].mentionsAddress() {
		return nil, fmt.Errorf("%s:%d: is this a title, or an address? Start a title with #, or put the address first", file.Name, rows[0].line)
	}
	var items []string
	all := expansion{seen: map[netip.Addr]bool{}}
	for _, r := range rows {
		found, err := r.addresses(column, len(rows) == 1)
		if err = cmp.Or(err, all.add(found)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file.Name, r.line, err)
		}
		items = append(items, found...)
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s holds no addresses", file.Name)
	}
	return items, nil
}

// skipHeading drops the title and the header, and returns the column that the header names, or -1.
func skipHeading(rows []row) (data []row, column int) {
	column = -1
	for i, r := range rows {
		if r.leadsWithAddress() {
			break
		} else if found := findColumn(r.cells); found >= 0 && !r.mentionsAddress() {
			data, column = rows[i+1:], found
		}
	}
	if column >= 0 {
		return data, column
	}
	for len(rows) > 0 && !rows[0].mentionsAddress() && !numberLike.MatchString(rows[0].cells[0]) {
		rows = rows[1:]
	}
	return rows, column
}

func meantAsAddress(word string) bool {
	return addressLike.MatchString(word) && !dottedDate.MatchString(word)
}

func words(cell string) []string { return strings.Fields(spacedRange.ReplaceAllString(cell, "$1$2$3")) }

func addressesIn(cells ...string) (found []string) {
	for _, cell := range cells {
		found = append(found, slices.DeleteFunc(words(cell), func(word string) bool { return !meantAsAddress(word) })...)
	}
	return found
}

func (r row) mentionsAddress() bool { return len(addressesIn(r.cells...)) > 0 }

func (r row) leadsWithAddress() bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" && meantAsAddress(words(cell)[0]) })
}

type row struct {
	line  int
	cells []string
}

func readRows(text string) ([]row, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(text)
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.Comment, reader.Comma = -1, '#', separator(text)
	reader.LazyQuotes, reader.TrimLeadingSpace = true, reader.Comma != '\t'
	var rows []row
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		// A stray quote takes in the lines that follow.
		if slices.ContainsFunc(cells, hidesAddress) {
			return nil, fmt.Errorf("the quote on line %d never closes, and takes in the addresses below it", line)
		}
		if uncommented := comment.ReplaceAllString(cells[0], ""); uncommented != cells[0] && len(addressesIn(uncommented)) > 0 {
			cells = []string{uncommented}
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if strings.Trim(strings.Join(cells, ""), "+-=`") != "" && !strings.HasPrefix(cells[0], "#") {
			rows = append(rows, row{line: line, cells: cells})
		}
	}
}

func hidesAddress(cell string) bool {
	_, below, _ := strings.Cut(cell, "\n")
	return len(addressesIn(strings.FieldsFunc(below, func(r rune) bool { return strings.ContainsRune(separators+`"`, r) })...)) > 0
}

const separators = ";\t,|"

// separator is the one that the most lines have.
func separator(text string) rune {
	lines := func(candidate rune) (count int) {
		for line := range strings.Lines(text) {
			if strings.ContainsRune(comment.ReplaceAllString(line, ""), candidate) {
				count++
			}
		}
		return count
	}
	return slices.MaxFunc([]rune(separators), func(a, b rune) int { return lines(a) - lines(b) })
}

func findColumn(header []string) int {
	for _, name := range addressColumns {
		if i := slices.IndexFunc(header, func(cell string) bool { return notLetters.ReplaceAllString(strings.ToLower(cell), "") == name }); i >= 0 {
			return i
		}
	}
	return -1
}

func (r row) addresses(column int, alone bool) ([]string, error) {
	var found []string
	switch {
	case column >= len(r.cells) || (column >= 0 && r.cells[column] == ""):
		return nil, errors.New("the address column is empty")
	case column >= 0:
		found = r.cells[column : column+1]
	default:
		found = addressesIn(r.cells...)
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("%.80q holds no address; start a comment with #", strings.Join(r.cells, " "))
	case len(found) > 1 && !alone:
		return nil, fmt.Errorf(`both %s and %s could be meant: give one address a line, or a header that calls their column "address"`, found[0], found[1])
	}
	return found, nil
}
