package client

import "testing"

func TestExportedTextIsNoFormula(t *testing.T) {
	for reason, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " \t=1": " \t'=1",
		"refused; =1+1": "refused; '=1+1", "inbound-east tcp: a=b": "inbound-east tcp: a=b",
	} {
		if got := asText(reason); got != want {
			t.Errorf("%q is exported as %q, want %q", reason, got, want)
		}
	}
}
