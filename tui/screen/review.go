package screen

import (
	"slices"

	"opsmesh/fsm/gate"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/text"
)

func valueLines(values []gate.Value, verb string) (lines []text.Line) {
	for _, v := range values {
		name := text.Cat(text.Plain.Of(v.Name), text.Muted.Of(" = "))
		if len(v.Value) <= longestValue {
			lines = append(lines, text.Cat(name, text.JSONLine(string(v.Value)), text.Muted.Of("  "+verb+v.SetBy)))
			continue
		}
		lines = append(lines, text.Cat(name, text.Muted.Of(verb+v.SetBy)))
		lines = append(lines, text.Indent(text.JSON(v.Value), 2)...)
	}
	return lines
}

func pastLines(g gate.Gate, steps []gate.Past) (lines []text.Line) {
	for _, step := range steps {
		state := stepState(workflow.StepState(step.State))
		lines = append(lines, text.Join("  ", text.Plain.Of(step.Name(g.Run)), state, text.Plain.Of(step.Reason)))
	}
	return lines
}

func nextLines(g gate.Gate) (lines []text.Line) {
	for _, step := range g.Follows {
		lines = append(lines, text.Join("  ", text.Plain.Of(step.Name(g.Workflow)), text.Muted.Of(step.Summary())))
		lines = append(lines, text.Indent(text.Plain.Lines(step.Script), 2)...)
	}
	return lines
}

// writeWarnings puts in the dialog what could change an approver's mind: failures, and what was set at launch.
func writeWarnings(sheet *text.Sheet, g gate.Gate) {
	const most = 4
	few := func(lines []text.Line) []text.Line {
		if len(lines) > most {
			return append(lines[:most-1], text.Muted.Of("and more: open the gate to see all"))
		}
		return lines
	}
	succeeded := func(step gate.Past) bool { return step.State == string(workflow.StepSuccess) }
	sheet.Field("Failed before", few(pastLines(g, slices.DeleteFunc(slices.Clone(g.Before), succeeded)))...)
	sheet.Field("Set at launch", few(valueLines(slices.DeleteFunc(slices.Clone(g.Vars), gate.Value.Written), "by "))...)
}
