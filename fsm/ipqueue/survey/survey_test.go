package survey_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/ipqueue/survey"
	"opsmesh/fsm/task"
)

// sweep reports on the addresses of some blocks, whose checks plant may change.
func sweep(plant func(n int, web, site *task.Check), blocks ...string) survey.Report {
	return filtered(plant, func(int) survey.Role { return survey.Shown }, blocks...)
}

func filtered(plant func(n int, web, site *task.Check), role func(n int) survey.Role, blocks ...string) survey.Report {
	var reporter survey.Reporter
	n := 0
	for _, text := range blocks {
		block := netip.MustParsePrefix(text)
		for ip := block.Addr(); block.Contains(ip); ip, n = ip.Next(), n+1 {
			web := task.Check{Source: "egress", Type: "https", Target: "registry", Success: true, Answer: "HTTP 200",
				Digest: 1}
			site := task.Check{Source: "inbound-east", Type: "tcp", Target: netip.AddrPortFrom(ip, 22).String(),
				Success: true}
			plant(n, &web, &site)
			a := ipqueue.Summary{Address: ip.String(), Judgement: ipqueue.Judgement{Result: ipqueue.Pass}}
			if !web.Success || !site.Success {
				a.Result = ipqueue.Partial
			}
			reporter.Add(a, survey.Evidence{Checks: []task.Check{web, site}}, role(n))
		}
	}
	return reporter.Report(time.Time{}, nil)
}

func forbid(web *task.Check) {
	web.Success, web.Cause, web.Answer = false, task.CauseStatus, `HTTP 403 "Denied"`
}

func texts(findings []survey.Finding) (all []string) {
	for _, f := range findings {
		all = append(all, f.Text)
	}
	return all
}

func TestFindingsNameTheCommonBlock(t *testing.T) {
	report := sweep(func(n int, web, site *task.Check) {
		if n/16 == 1 || (n/32 == 2 && n != 70) || n == 200 || n >= 256+8 {
			forbid(web)
		}
		if n/16 == 1 {
			site.Success, site.Cause = false, task.CauseTimeout
		}
	}, "127.1.0.0/24", "fd00::/124")
	fsmtest.Equal(t, "findings", texts(report.Findings), []string{
		"31 of the 32 of 127.1.0.64/27: HTTP 403 from registry",
		"all 16 of 127.1.0.16/28: HTTP 403 from registry; timeout on tcp port 22 from site east",
		"all 8 of fd00::8/125: HTTP 403 from registry",
		"127.1.0.200: HTTP 403 from registry",
	})
	groups := func(groups []survey.Group) (text string) {
		for _, g := range groups {
			text += fmt.Sprintf("%s %d/%d, ", g.Name, g.Failed, g.Addresses)
		}
		return text
	}
	fsmtest.Equal(t, "causes", groups(report.Groups), "status 56/272, timeout 16/272, ")
	fsmtest.Equal(t, "sites", groups(report.Sites), "egress 56/272, east 16/272, ")
	fsmtest.Equal(t, "targets", groups(report.Targets), "registry 56/272, tcp port 22 16/272, ")
	fsmtest.Equal(t, "map", report.Blocks[1].Cells, "ppppppppwwwwwwww"+strings.Repeat(".", 240))
}

func TestOutliersNeedAUsualAnswer(t *testing.T) {
	report := sweep(func(n int, web, _ *task.Check) {
		switch n {
		case 3:
			web.Answer = "HTTP 302 to http://filter/"
		case 9:
			web.Digest = 2
		}
	}, "127.1.0.0/28")
	fsmtest.Equal(t, "outliers", texts(report.Outliers), []string{
		"127.1.0.3: HTTP 302 to http://filter/ from registry, where 15 others got HTTP 200",
		"127.1.0.9: another body from registry than 14 others got",
	})
	report = sweep(func(n int, web, _ *task.Check) { web.Digest = uint32(n % 3) }, "127.1.0.0/28")
	fsmtest.Equal(t, "outliers of a page that varies", texts(report.Outliers), nil)
}

func TestAFilterDoesNotChangeWhatABlockIsMeasuredAgainst(t *testing.T) {
	fails := func(n int) bool { return n < 16 || n >= 60 }
	plant := func(n int, web, _ *task.Check) {
		if fails(n) {
			forbid(web)
		}
	}
	const low, high = "all 16 of 127.1.0.0/28: HTTP 403 from registry", "all 4 of 127.1.0.60/30: HTTP 403 from registry"
	for name, c := range map[string]struct {
		shown  func(n int) bool
		others survey.Role
		want   []string
		counts string
	}{
		"by result":       {fails, survey.Hidden, []string{low, high}, "20 shown, 20 of 64"},
		"by address":      {fails, survey.Neighbor, []string{low, high}, "20 shown, 20 of 20"},
		"part of a block": {func(n int) bool { return n < 15 }, survey.Hidden, []string{low}, "15 shown, 15 of 64"},
	} {
		report := filtered(plant, func(n int) survey.Role {
			if c.shown(n) {
				return survey.Shown
			}
			return c.others
		}, "127.1.0.0/26")
		fsmtest.Equal(t, name, texts(report.Findings), c.want)
		fsmtest.Equal(t, name, fmt.Sprintf("%d shown, %d of %d", report.Addresses, report.Groups[0].Failed,
			report.Groups[0].Addresses), c.counts)
	}
}
