package schema

// Log is what one step printed on one node.
type Log struct {
	Step   string `json:"step"`
	Node   string `json:"node"`
	Output string `json:"output"`
}

// Comment goes with a decision.
type Comment struct {
	Comment string `json:"comment,omitempty"`
}

// SecretValue is a secret to store.
type SecretValue struct {
	Value string `json:"value"`
}
