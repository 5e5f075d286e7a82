package spec

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

var (
	// addressLike tells a mistyped address from a title or a note.
	addressLike = regexp.MustCompile(`^[0-9a-fA-F]*[.:][0-9a-fA-F]*[.:]|^\d+[.,]\d+[.,]\S*$|^\d{1,3}\.\d{1,3}\S*$`)
	comment     = regexp.MustCompile(`(^|\s)#.*`)
	spacedRange = regexp.MustCompile(`(\d) +- +(\d)`)
	notLetters  = regexp.MustCompile(`[^a-z]`)

	// addressColumns are the headers of the column to read, best first.
	addressColumns = []string{"floatingipaddress", "floatingip", "publicip", "ipaddress", "ipaddresses", "ip", "ips", "address", "addresses", "cidr"}
)

// ParseAddressList reads addresses, blocks and ranges from a file: plain text, or a table with or without a title
// and a header. Any line that it cannot be sure of is an error.
func ParseAddressList(file File) ([]string, error) {
	rows, err := readRows(file.Content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	column := -1
	for len(rows) > 0 && !slices.ContainsFunc(rows[0].cells, addressLike.MatchString) {
		if found := findColumn(rows[0].cells); found >= 0 {
			column = found
		}
		rows = rows[1:]
	}
	var items []string
	for _, r := range rows {
		found, err := r.addresses(column, len(rows) == 1)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file.Name, r.line, err)
		}
		items = append(items, found...)
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s holds no addresses", file.Name)
	}
	return items, nil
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
		// A quote that never closes takes in all the lines that follow.
		if last := cells[len(cells)-1]; strings.HasSuffix(last, "\n") && strings.HasSuffix(text, last) && !strings.HasSuffix(text, `"`) {
			return nil, fmt.Errorf("the quote on line %d never closes", line)
		}
		if uncommented := comment.ReplaceAllString(cells[0], ""); uncommented != cells[0] && addressLike.MatchString(uncommented) {
			cells = []string{uncommented}
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if strings.Trim(strings.Join(cells, ""), "+-=") != "" && !strings.HasPrefix(cells[0], "#") {
			rows = append(rows, row{line: line, cells: cells})
		}
	}
}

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
	return slices.MaxFunc([]rune{';', '\t', ',', '|'}, func(a, b rune) int { return lines(a) - lines(b) })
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
		for _, cell := range r.cells {
			words := strings.Fields(spacedRange.ReplaceAllString(cell, "$1-$2"))
			found = append(found, slices.DeleteFunc(words, func(word string) bool { return !addressLike.MatchString(word) })...)
		}
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("%.80q holds no address; start a comment with #", strings.Join(r.cells, " "))
	case len(found) > 1 && !alone:
		return nil, fmt.Errorf(`both %s and %s could be meant: give one address a line, or a header that calls their column "address"`, found[0], found[1])
	}
	_, err := ExpandAddresses(found)
	return found, err
}
