package task

// Cause says in one word why a check failed.
type Cause string

// The causes.
const (
	CauseRefused     Cause = "refused"     // the port is closed
	CauseTimeout     Cause = "timeout"     // nothing answered
	CauseUnreachable Cause = "unreachable" // a router said that there is no way
	CauseReset       Cause = "reset"       // the connection was broken off
	CauseStall       Cause = "stall"       // the connection was made, and then nothing more came
	CauseTLS         Cause = "tls"
	CauseStatus      Cause = "status" // of HTTP or DNS
	CauseBody        Cause = "body"
	CauseLatency     Cause = "latency"
	CauseLoss        Cause = "loss"
	CauseProtocol    Cause = "protocol" // the answer is not of the check's protocol
	CauseListed      Cause = "listed"
	CausePTR         Cause = "ptr"
	CauseMismatch    Cause = "mismatch" // the IP echo saw another address
	CauseSilent      Cause = "silent"   // a site, or the IP echo, gave no word
	CauseOther       Cause = "other"
)

// Causes lists every cause.
var Causes = []Cause{
	CauseRefused, CauseTimeout, CauseUnreachable, CauseReset, CauseStall, CauseTLS, CauseStatus, CauseBody,
	CauseLatency, CauseLoss, CauseProtocol, CauseListed, CausePTR, CauseMismatch, CauseSilent, CauseOther,
}

// Before begins a reason with the cause.
func (c Cause) Before(reason string) string { return string(c) + ": " + reason }
