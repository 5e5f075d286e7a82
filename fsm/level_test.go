package fsm_test

import (
	"testing"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/roster"
)

func TestANewCommandWaitsForEveryServer(t *testing.T) {
	r, command := fsmtest.New(t, "old-agent"), fsm.Future.With(fsm.None{})
	server := func(name string) roster.Identity { return roster.Identity{Name: name, ID: name, Role: access.Server} }
	start := func(name string, level uint64) {
		fsmtest.Must(r, fsm.Arrive, roster.Arrival{Who: server(name), Claims: roster.Claims{Boot: name + string(rune('0'+level)), Level: level}})
	}
	fsmtest.Must(r, fsm.CreateToken, fsm.Minting{Grant: access.Grant{Name: "servers", Roles: []access.Role{access.Server}, Uses: 9}, Hash: "servers"})
	fsmtest.Must(r, fsm.Enrol, fsm.Enrolment{Who: server("s2"), Token: "servers"})
	start("s2", fsm.Level)

	start("s1", fsm.Level+1)
	fsmtest.Refuses(t, r.Admits(command), "upgrade every server first")
	start("s2", fsm.Level+1)
	r.Restart()
	fsmtest.Equal(t, "after the last server's upgrade", r.Admits(command), nil)
	fsmtest.Refuses(t, r.Admits(fsm.Command{Op: "from.future"}), "does not know")
}
