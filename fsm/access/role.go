// Package access holds tokens, and says what each role may do.
package access

import (
	"slices"

	"opsmesh/fsm/core"
)

// Role is a named set of permissions.
type Role = core.Role

// The roles. Agent and server make join tokens, which open nothing in the API.
const (
	Viewer    Role = "viewer"
	Operator  Role = "operator"
	Approver  Role = "approver"
	Publisher Role = "publisher"
	Admin     Role = "admin"
	Agent     Role = "agent"
	Server    Role = "server"
)

// Roles lists every role.
var Roles = []Role{Viewer, Operator, Approver, Publisher, Admin, Agent, Server}

// Permission is what a route or an op asks of its caller.
type Permission string

// The permissions.
const (
	Identify   Permission = "use the API"
	Read       Permission = "read"
	Publish    Permission = "send events"
	Operate    Permission = "start or cancel work"
	Decide     Permission = "decide gates"
	Administer Permission = "administer the mesh"
)

var holders = map[Permission][]Role{
	Identify:   {Viewer, Publisher, Operator, Approver, Admin},
	Read:       {Viewer, Operator, Approver, Admin},
	Publish:    {Publisher, Operator, Approver, Admin},
	Operate:    {Operator, Approver, Admin},
	Decide:     {Approver, Admin},
	Administer: {Admin},
}

// Holders lists the roles that have the permission.
func (p Permission) Holders() []Role { return holders[p] }

// HeldBy reports whether any of the roles has the permission.
func (p Permission) HeldBy(roles []Role) bool {
	return slices.ContainsFunc(roles, func(role Role) bool { return slices.Contains(holders[p], role) })
}

// Check refuses a principal that lacks the permission.
func (p Permission) Check(who core.Principal) error {
	if !p.HeldBy(who.Roles) {
		return core.Refuse(core.Forbidden, "%s may not %s: that needs one of the roles %v, and it has %v",
			who.User, p, p.Holders(), who.Roles)
	}
	return nil
}

// Principal is the token's holder.
func (t Token) Principal() core.Principal { return core.Principal{User: t.User, Roles: t.Roles} }

func joinsNodes(r Role) bool { return r == Agent || r == Server }
