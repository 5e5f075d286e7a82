package client

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec/check"
)

// ExportFormat is the form of an export.
type ExportFormat string

// The forms: one row for each address, or an array of the addresses with their checks.
const (
	ExportCSV  ExportFormat = "csv"
	ExportJSON ExportFormat = "json"
)

const addressesPerPage = 2000

// eachAddress visits the addresses that the filter selects, fetching them a page at a time.
func (c *Client) eachAddress(ctx context.Context, filter ipqueue.Filter, visit func(ipqueue.Address)) error {
	for page := (Page{Limit: addressesPerPage}); ; {
		addresses, err := c.ListAddresses(ctx, filter, page)
		for _, a := range addresses {
			visit(a)
			page.After = a.Address
		}
		if err != nil || len(addresses) < page.Limit {
			return err
		}
	}
}

// ExportAddresses writes the addresses that the filter selects, in numeric order, and counts them.
func (c *Client) ExportAddresses(ctx context.Context, w io.Writer, filter ipqueue.Filter, format ExportFormat) (count int, err error) {
	if err := check.OneOf("the format", format, ExportCSV, ExportJSON); err != nil {
		return 0, err
	}
	// The buffer remembers a failure, and keeps a refused export from printing its beginning.
	out := bufio.NewWriter(w)
	if format == ExportJSON {
		count, err = c.exportJSON(ctx, out, filter)
	} else {
		count, err = c.exportCSV(ctx, out, filter)
	}
	if err != nil {
		return count, err
	}
	return count, out.Flush()
}

func (c *Client) exportJSON(ctx context.Context, out *bufio.Writer, filter ipqueue.Filter) (count int, err error) {
	_ = out.WriteByte('[')
	err = c.eachAddress(ctx, filter, func(a ipqueue.Address) {
		if count++; count > 1 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(append([]byte{'\n'}, core.JSON(a)...))
	})
	_, unwritten := out.WriteString("\n]\n")
	return count, errors.Join(err, unwritten)
}

func (c *Client) exportCSV(ctx context.Context, out *bufio.Writer, filter ipqueue.Filter) (count int, err error) {
	table := csv.NewWriter(out) // shares the buffer
	_ = table.Write([]string{
		"address", "state", "overall_result", "reason", "detected_egress_ip", "checks_passed", "checks_failed",
		"validation", "validator", "attempt", "finished",
	})
	err = c.eachAddress(ctx, filter, func(a ipqueue.Address) {
		count++
		_ = table.Write(csvRow(a))
	})
	return count, err
}

func csvRow(a ipqueue.Address) []string {
	var detected, finished string
	if a.SelfCheck != nil {
		detected = a.SelfCheck.Detected
	}
	if !a.Finished.IsZero() {
		finished = a.Finished.UTC().Format(time.RFC3339)
	}
	passed := 0
	for _, check := range a.Checks {
		if check.Success {
			passed++
		}
	}
	row := []string{
		a.Address, string(a.State), string(a.Result), a.Reason, detected, strconv.Itoa(passed), strconv.Itoa(len(a.Checks) - passed),
		a.Validation, a.Validator, strconv.Itoa(a.Attempt), finished,
	}
	for i, cell := range row {
		row[i] = asText(cell)
	}
	return row
}

// asText keeps a spreadsheet from running a cell as a formula, also one that splits the line at semicolons or tabs.
func asText(cell string) string {
	var text strings.Builder
	atStart := true
	for _, r := range cell {
		if atStart && strings.ContainsRune("=+-@", r) {
			text.WriteByte('\'')
		}
		text.WriteRune(r)
		atStart = strings.ContainsRune(";\t\r\n", r) || (atStart && (r == ' ' || r == '"'))
	}
	return text.String()
}
