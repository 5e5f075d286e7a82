package screen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"opsmesh/fsm/access"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec/addrlist"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

type address = ipqueue.Summary

func newAddresses(env *ui.Env) ui.Screen {
	list := ui.NewList(env, []ui.Column[address]{
		{Title: "ADDRESS", Cell: func(a address) text.Line { return text.Strong.Of(a.Address) }},
		{Title: "RESULT", Cell: func(a address) text.Line { return text.State(a.Outcome()) }},
		{Title: "WAS", Spare: 1, Cell: func(a address) text.Line { return text.Muted.Of(string(verdictBefore(a))) }},
		{Title: "VALIDATION", Max: 16, Spare: 4,
			Cell: func(a address) text.Line { return text.Muted.Of(a.Validation) }},
		{Title: "VALIDATOR", Max: 16, Spare: 3, Cell: func(a address) text.Line { return text.Plain.Of(a.Validator) }},
		{Title: "FINISHED", Spare: 2, Cell: func(a address) text.Line { return text.Muted.Of(env.Clock.Ago(a.Finished)) }},
		{Title: "REASON", Max: 30, Cell: func(a address) text.Line {
			return text.Plain.Of(cmp.Or(a.Reason,
				string(a.Cause)))
		}},
	}, rows.Order[address]{}, rows.Order[address]{Name: "result, worst first", Rank: func(a *address) int64 {
		return -rankOf(a.Outcome(), "pass", "canceled", "partial", "blocked", "fail")
	}}, rows.Order[address]{Name: "time, newest first", Reversed: true, Rank: func(a *address) int64 {
		return max(a.Queued.Unix(), a.Finished.Unix())
	}})
	list.Rows.Term = addressTerm
	return &browser[address]{
		env: env, title: "Addresses", list: list,
		table:  func() *rows.Table[address] { return env.Addresses },
		empty:  loaded(env, "No address has been queued.\nPress a to add some. A Validation must be applied first."),
		name:   func(a address) string { return a.Address },
		detail: func(a address) ui.Screen { return openAddress(env, a.Address) },
		summary: func(width, _ int) []text.Line {
			return text.Indent(queueProgress(env, width-2), 1)
		},
		actions: func(a address) []ui.Binding {
			return slices.Concat(
				[]ui.Binding{ui.Bind("add", func() { askAddition(env) }, "a").Needing(access.Operate)},
				addressActions(env, a), bulkActions(env, list), []ui.Binding{pauseBinding(env)})
		},
	}
}

// verdictBefore is the verdict from before the address's latest validation. It stands unless that gave a new one.
func verdictBefore(a address) ipqueue.Verdict {
	if a.State == ipqueue.Done {
		return a.Previous
	}
	return a.Result
}

// addressTerm lets a filter name a CIDR block or a range.
func addressTerm(word string) func(*rows.Row[address]) bool {
	span, err := addrlist.ParseRange(word)
	if err != nil || !strings.ContainsAny(word, "/-") {
		return nil
	}
	first, last := ipqueue.Key(span.From().String()), ipqueue.Key(span.To().String())
	return func(row *rows.Row[address]) bool { return first <= row.Key && row.Key <= last }
}

var finalOutcomes = []string{"pass", "partial", "fail", "blocked", "canceled"}

// queueProgress is a bar, the counts, and why any queue stands still.
func queueProgress(env *ui.Env, width int) (lines []text.Line) {
	if total := env.Addresses.Len(); total > 0 {
		finished := env.Addresses.Count(finalOutcomes...)
		progress := text.Plain.Sprintf(" %s of %s finished", number(finished), number(total))
		var active text.Line
		if count := total - finished - env.Addresses.Count("queued"); count > 0 {
			active = text.Marked("checking", number(count)+" active")
		}
		counts := text.Join("  ", tally(env.Addresses, finalOutcomes...), active, tally(env.Addresses, "queued"))
		lines = append([]text.Line{text.Cat(outcomeBar(env.Addresses, min(60, width-progress.Width())), progress)},
			counts.Wrap(width)...)
	}
	for _, queue := range env.Status.Queues {
		if queue.Paused {
			lines = append(lines, text.Marked("paused",
				queue.Validation+": "+queue.Reason).Clip(2*width-10).Wrap(width)...)
		}
	}
	return lines
}

// outcomeBar gives each outcome its own texture, so that it reads without colour.
func outcomeBar(addresses *rows.Table[address], width int) (bar text.Line) {
	counted, width := 0, max(0, width)
	for i, outcome := range finalOutcomes {
		counted += addresses.Count(outcome)
		cells := counted*width/addresses.Len() - bar.Width()
		bar = append(bar, text.ToneOf(outcome).Of(strings.Repeat([]string{"█", "▓", "▒", "░", "░"}[i], cells))...)
	}
	return append(bar, text.Faint.Of(strings.Repeat("·", width-bar.Width()))...)
}

func askAddition(env *ui.Env) {
	listed := ui.TextField("Addresses", "", "addresses, CIDR blocks and ranges, with spaces between")
	fields, names := []*ui.Field{listed}, []string{}
	for _, queue := range env.Status.Queues {
		names = append(names, queue.Validation)
	}
	if len(names) > 0 {
		fields = append(fields, ui.ChoiceField("Validation", names, "default"))
	}
	env.Ask(&ui.Dialog{Title: "Add addresses", Verb: "Add", Form: true, Fields: fields,
		Submit: func() (ui.Action, error) {
			addition := ipqueue.Addition{Addresses: strings.FieldsFunc(listed.Value(),
				func(r rune) bool { return r == ',' || unicode.IsSpace(r) })}
			if len(addition.Addresses) == 0 {
				return nil, errors.New("give at least one address")
			}
			if len(fields) > 1 {
				addition.Validation = fields[1].Value()
			}
			return func(ctx context.Context) (string, error) {
				receipt, err := env.Mesh.AddAddresses(ctx, addition)
				return fmt.Sprintf("%d queued, %d already under way", receipt.Changed, receipt.Unchanged), err
			}, nil
		}})
}

func addressActions(env *ui.Env, a address) []ui.Binding {
	return []ui.Binding{
		ui.Bind("recheck", func() { askRecheck(env, []address{a}) }, "r").Needing(access.Operate).
			Unless(a.Address == "", nothingSelected).Unless(!a.State.Final(), a.Address+" is under way"),
		ui.Bind("cancel", func() { askCancel(env, []address{a}) }, "c").Needing(access.Operate).
			Unless(a.Address == "", nothingSelected).Unless(a.State.Final(), a.Address+" has finished"),
	}
}

func bulkActions(env *ui.Env, list *ui.List[address]) []ui.Binding {
	onShown := func(final bool, none string, ask func(*ui.Env, []address)) func() {
		return func() {
			if chosen := slices.DeleteFunc(list.Shown(),
				func(a address) bool { return a.State.Final() != final }); len(chosen) > 0 {
				ask(env, chosen)
			} else {
				env.Refuse(none)
			}
		}
	}
	return []ui.Binding{
		ui.Bind("export", func() { askExport(env, list) }, "e").Unless(list.Rows.Len() == 0, "no address is shown"),
		ui.Bind("recheck all shown", onShown(true, "None of these has finished", askRecheck),
			"R").Needing(access.Operate).Quietly(),
		ui.Bind("cancel all shown", onShown(false, "None of these is under way", askCancel),
			"C").Needing(access.Operate).Quietly(),
	}
}

func namesOf(addresses []address) []string {
	names := make([]string, len(addresses))
	for i, a := range addresses {
		names[i] = a.Address
	}
	return names
}

// confirmOn names the one address, or counts them and lists the first.
func confirmOn(env *ui.Env, verb, explanation string, addresses []address, action ui.Action) {
	subject := addresses[0].Address
	if len(addresses) > 1 {
		subject, explanation = number(len(addresses))+" addresses", explanation+"\n\n"+someOf(namesOf(addresses))
	}
	env.Confirm(verb+" "+subject+"?", verb, explanation, action)
}

func askRecheck(env *ui.Env, addresses []address) {
	confirmOn(env, "Recheck", "Each check is made again.", addresses, func(ctx context.Context) (string, error) {
		receipt, err := env.Mesh.RecheckAddresses(ctx, ipqueue.Filter{Addresses: namesOf(addresses)})
		return number(receipt.Changed) + " queued", err
	})
}

func askCancel(env *ui.Env, addresses []address) {
	confirmOn(env, "Cancel", "Validation stops. An earlier verdict stands.", addresses,
		func(ctx context.Context) (string, error) {
			receipt, err := env.Mesh.CancelAddresses(ctx, ipqueue.Filter{Addresses: namesOf(addresses)})
			return number(receipt.Changed) + " canceled", err
		})
}

func pauseBinding(env *ui.Env) ui.Binding {
	verb, explanation := "Pause", ""
	for _, queue := range env.Status.Queues {
		if queue.Paused {
			verb, explanation = "Resume", explanation+queue.Validation+": "+queue.Reason+"\n"
		}
	}
	explanation = cmp.Or(explanation, "Addresses that are being checked finish, and no more are claimed.")
	return ui.Bind(strings.ToLower(verb), func() {
		env.Confirm(verb+" validation?", verb, explanation, func(ctx context.Context) (string, error) {
			_, err := env.Mesh.PauseQueue(ctx, "", verb == "Pause")
			return verb + "d validation", err
		})
	}, "p").Needing(access.Operate).Unless(len(env.Status.Queues) == 0, "no Validation is applied")
}
