package roster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/match"
)

// TopicServers is touched when a server joins, moves, changes state or is removed.
const TopicServers core.Topic = "servers"

// Topic is touched when something changes that the named node must hear of.
func Topic(node string) core.Topic { return core.Topic("node/" + node) }

// marksKept covers an outbox that holds reports from several earlier starts.
const marksKept = 8

// Machine holds the nodes.
type Machine struct {
	ledger   *core.Ledger
	nodes    *core.Table[Node]
	rejected *core.Table[string] // names, by the id of the key
	servers  map[string]*Node
	watchers []func(name string)
}

// New adds the machine to a ledger.
func New(ledger *core.Ledger) *Machine {
	m := &Machine{ledger: ledger, nodes: core.NewTable[Node](ledger, "nodes"), rejected: core.NewTable[string](ledger, "rejected"), servers: map[string]*Node{}}
	ledger.OnLoad(func() {
		for name, node := range m.nodes.Unordered() {
			if node.Role == access.Server && !node.Awaiting {
				m.servers[name] = node
			}
		}
	})
	return m
}

// Watch registers a function to call when a node has changed state or was removed.
func (m *Machine) Watch(changed func(name string)) { m.watchers = append(m.watchers, changed) }

// Identity is what a node's certificate says.
type Identity struct {
	Name string
	ID   string
	Role access.Role
}

// Denial is a second machine's claim to a known name.
type Denial struct {
	Who    Identity
	From   string
	Reason string
}

// Deny reports a denial on the bus, and returns the refusal for the claimant.
func (m *Machine) Deny(d Denial) error {
	m.ledger.Emit("mesh/auth", core.JSON(authEvent{ID: d.Who.Name, Act: "denied", Pub: d.Who.ID, From: d.From, Reason: d.Reason}))
	return core.Refuse(core.Conflict, "node name %q is refused: %s. If this machine is a clone, give it an empty data "+
		"folder and its own --name; if it replaces the other, first run: opsmesh node remove %s", d.Who.Name, d.Reason, d.Who.Name)
}

// Authenticate returns the node that a certificate stands for, if it is still a member.
func (m *Machine) Authenticate(who Identity) (Node, error) {
	node := m.nodes.Get(who.Name)
	if node == nil || node.ID != who.ID || node.Role != who.Role {
		return Node{}, cmp.Or(m.checkNotRejected(who),
			core.Refuse(core.Forbidden, "node %q was removed from the mesh: to join again, empty its data folder", who.Name))
	}
	if node.Awaiting {
		return Node{}, core.Refuse(core.Unavailable, "node %q waits for an admin to run: opsmesh node accept %[1]s", who.Name)
	}
	return *node, nil
}

// Arrival says that a node has linked.
type Arrival struct {
	Who    Identity
	Claims Claims
}

// Reflects reports whether an arrival with these claims would change nothing.
func (n *Node) Reflects(claims Claims) bool { return n.State == Alive && n.Boot == claims.Boot }

// Arrive marks a node as alive.
func (m *Machine) Arrive(a Arrival) error {
	_, err := m.Authenticate(a.Who)
	if err = cmp.Or(err, a.Claims.Labels.Check()); err != nil {
		return err
	}
	node := m.nodes.Get(a.Who.Name)
	node.Boot, node.Address, node.Version = a.Claims.Boot, a.Claims.Address, a.Claims.Version
	node.Claimed, node.RunsJobs, node.Level = a.Claims.Labels, a.Claims.RunsJobs, a.Claims.Level
	node.mergeLabels()
	m.enter(node, Alive, "start")
	return nil
}

// Departure says that the link of one incarnation has ended.
type Departure struct {
	Name, Boot string
	Graceful   bool
}

// Depart marks a node as left or failed, unless it has started again since.
func (m *Machine) Depart(d Departure) {
	switch node := m.nodes.Get(d.Name); {
	case node == nil || node.State != Alive || node.Boot != d.Boot:
	case d.Graceful:
		m.enter(node, Left, "left")
	default:
		m.enter(node, Failed, "lost")
	}
}

func (m *Machine) enter(node *Node, state State, verb string) {
	node.State, node.Since = state, m.ledger.Now()
	m.save(node)
	m.announce(node, verb)
}

func (m *Machine) save(node *Node) {
	m.nodes.Put(node.Name, node)
	if node.Role == access.Server && !node.Awaiting {
		m.servers[node.Name] = node
		m.ledger.Touch(TopicServers)
	}
}

type saltStart struct {
	Cmd    string  `json:"cmd"`
	Pretag *string `json:"pretag"`
	Tag    string  `json:"tag"`
	Data   string  `json:"data"`
}

func (m *Machine) announce(node *Node, verb string) {
	tag := "mesh/node/" + node.Name + "/" + verb
	var start *saltStart
	if verb == "start" {
		start = &saltStart{Cmd: "_minion_event", Tag: tag, Data: "Minion " + node.Name + " started at " + node.Since.Format(time.ANSIC)}
	}
	m.ledger.Emit(tag, core.JSON(struct {
		ID string `json:"id"` // the name, as Salt has it
		*Node
		*saltStart
	}{node.Name, node, start}))
	m.ledger.Touch(Topic(node.Name))
	for _, changed := range m.watchers {
		changed(node.Name)
	}
}

func (m *Machine) find(name string) (*Node, error) {
	if node := m.nodes.Get(name); node != nil {
		return node, nil
	}
	return nil, core.Refuse(core.NotFound, "no node is named %q", name)
}

// Remove locks a node out and frees its name.
func (m *Machine) Remove(name string) (Node, error) {
	node, err := m.find(name)
	if err != nil {
		return Node{}, err
	}
	if node.Role == access.Server {
		if node.State == Alive {
			return Node{}, core.Refuse(core.Conflict, "server %q is running: stop it before you remove it", name)
		}
		delete(m.servers, name)
		m.ledger.Touch(TopicServers)
	}
	m.nodes.Delete(name)
	m.ledger.Audit("node/removed", name)
	m.announce(node, "removed")
	return *node, nil
}

// Relabel changes the labels that an admin has given a node.
type Relabel struct {
	Set    Labels   `json:"set,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

// Label applies a Relabel.
func (m *Machine) Label(name string, change Relabel) (Node, error) {
	node, err := m.find(name)
	if err != nil {
		return Node{}, err
	}
	assigned := Labels{}
	maps.Copy(assigned, node.Assigned)
	for _, key := range change.Remove {
		_, claimed := node.Claimed[key]
		if _, has := assigned[key]; claimed && !has {
			return Node{}, core.Refuse(core.Conflict, "label %q comes from the node's own --label flag: remove it there", key)
		}
		delete(assigned, key)
	}
	maps.Copy(assigned, change.Set)
	if err := assigned.Check(); err != nil {
		return Node{}, err
	}
	node.Assigned = assigned
	node.mergeLabels()
	m.save(node)
	m.ledger.Audit("node/labelled", name)
	m.announce(node, "labelled")
	return *node, nil
}

// Advance raises a member's high-water mark, and reports whether the report with this mark is new.
func (m *Machine) Advance(name string, mark Mark) bool {
	node := m.nodes.Get(name)
	m.ledger.Touch(Topic(name))
	if Covers(node.Marks, mark) {
		return false
	}
	others := slices.DeleteFunc(slices.Clone(node.Marks), func(old Mark) bool { return old.Boot == mark.Boot })
	node.Marks = slices.Concat(others[max(0, len(others)+1-marksKept):], []Mark{mark})
	m.nodes.Put(name, node)
	return true
}

// Covers reports whether the marks include the report with the given mark.
func Covers(marks []Mark, report Mark) bool {
	return slices.ContainsFunc(marks, func(mark Mark) bool { return mark.Boot == report.Boot && mark.Seq >= report.Seq })
}

// ErrNoJobs is the refusal of a target that matches only servers which run nothing.
var ErrNoJobs = core.Refuse(core.NotFound, "matches no node that runs jobs")

// Resolve lists, sorted, the nodes that run jobs and fit the target, whether or not they are linked now.
func (m *Machine) Resolve(target string) ([]string, error) {
	fits, err := match.ParseTarget(target)
	if err != nil {
		return nil, err
	}
	var names, refusing []string
	for name, node := range m.nodes.Unordered() {
		switch {
		case node.State == Pending || !fits(node.Subject()):
		case node.RunsJobs:
			names = append(names, name)
		default:
			refusing = append(refusing, name)
		}
	}
	switch {
	case len(names) > 0:
		slices.Sort(names)
		return names, nil
	case len(refusing) > 0:
		return nil, fmt.Errorf("target %q %w: server %s was started without --allow-jobs", target, ErrNoJobs, slices.Min(refusing))
	}
	return nil, core.Refuse(core.NotFound, "target %q matches no node", target)
}

// Get returns a node.
func (m *Machine) Get(name string) (Node, bool) {
	if node := m.nodes.Get(name); node != nil {
		return *node, true
	}
	return Node{}, false
}

// List returns the nodes by name.
func (m *Machine) List() []Node {
	nodes := make([]Node, 0, m.nodes.Len())
	for _, node := range m.nodes.Sorted() {
		nodes = append(nodes, *node)
	}
	return nodes
}

// Servers returns the servers by name.
func (m *Machine) Servers() []Node {
	var servers []Node
	for _, name := range slices.Sorted(maps.Keys(m.servers)) {
		servers = append(servers, *m.servers[name])
	}
	return servers
}

// ServerAddresses lists where the servers said they are, in the order of their names.
func (m *Machine) ServerAddresses() []string {
	var addresses []string
	for _, server := range m.Servers() {
		if server.Address != "" {
			addresses = append(addresses, server.Address)
		}
	}
	return addresses
}
