package addrlist

// Group names addresses by what the mesh or the cloud knows of them.
type Group string

// The groups.
const (
	Known     Group = "known"
	Free      Group = "free"
	NotPassed Group = "not_passed"
)

// Groups lists every group.
var Groups = []Group{Known, Free, NotPassed}
