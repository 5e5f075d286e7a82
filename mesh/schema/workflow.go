package schema

// Log is what one step printed on one node.
type Log struct {
	Run       string `json:"run" doc:"The run whose step this is, which may be a nested one."`
	Step      string `json:"step" doc:"In a nested run: OUTER/INNER."`
	Node      string `json:"node"`
	Output    string `json:"output"`
	Truncated bool   `json:"truncated,omitempty" doc:"Some of the output was not kept."`
}

// Comment goes with a decision.
type Comment struct {
	Comment string `json:"comment,omitempty"`
}

// SecretValue is a secret to store.
type SecretValue struct {
	Value string `json:"value"`
}
