// Package ipreport writes a report on addresses as one HTML page, which needs no script and no other file.
package ipreport

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/ipqueue/survey"
)

//go:embed page.html
var page string

// trendShown is how many of the latest points fit with their dates.
const trendShown = 16

// Write renders the report on the addresses that a filter selected.
func Write(w io.Writer, report survey.Report, filter ipqueue.Filter) error {
	parsed, err := template.New("").Funcs(template.FuncMap{
		"number":  func(n int) string { return humanize.Comma(int64(n)) },
		"percent": percent,
		"utc":     func(layout string, t time.Time) string { return t.UTC().Format(layout) },
		"cells":   cells,
		"sum":     func(a, b int) int { return a + b },
		"titled":  func(title string, groups []survey.Group) section { return section{title, groups} },
	}).Parse(page)
	if err != nil {
		return err
	}
	words := slices.Concat(filter.Addresses, []string{string(filter.State), string(filter.Result), filter.Cause})
	v := view{Report: report, Filter: strings.Join(strings.Fields(strings.Join(words, " ")), ", ")}
	v.Trend = v.Trend[max(0, len(v.Trend)-trendShown):]
	for _, point := range v.Trend {
		v.Peak = max(v.Peak, point.Judged())
	}
	return parsed.Execute(w, v)
}

type view struct {
	survey.Report
	Filter string
	Peak   int // of the trend
}

type section struct {
	Title  string
	Groups []survey.Group
}

// percent never rounds a few failures away, or nearly all up to all.
func percent(part, whole int) string {
	share := 100 * float64(part) / float64(max(1, whole))
	if part > 0 && part < whole {
		share = min(max(share, 0.1), 99.9)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", share), ".0")
}

var meanings = map[byte]string{
	survey.CellPass: "pass", survey.CellPartial: "partial", survey.CellFail: "fail", survey.CellUnjudged: "no verdict",
}

// cells draws a block as 16 rows of 16, with one shape for each run of like addresses. The markup holds only numbers,
// addresses and words of our own, and is made here because a template takes too long over so many shapes.
func cells(block survey.Block) template.HTML {
	var svg strings.Builder
	ip := block.Prefix.Addr()
	for start, end := 0, 0; start < len(block.Cells); start = end {
		letter, first, last := block.Cells[start], ip, ip
		for ; end < len(block.Cells) && block.Cells[end] == letter; end++ {
			last, ip = ip, ip.Next()
		}
		if meanings[letter] == "" {
			continue
		}
		fmt.Fprintf(&svg, `<path class="%c" d="`, letter)
		for at := start; at < end; at += 16 - at%16 {
			fmt.Fprintf(&svg, "M%d %dh%dv1h-%[3]dz", at%16, at/16, min(16-at%16, end-at))
		}
		span := slices.Compact([]string{first.String(), last.String()})
		fmt.Fprintf(&svg, `"><title>%s: %s</title></path>`, strings.Join(span, " to "), meanings[letter])
	}
	return template.HTML(svg.String())
}
