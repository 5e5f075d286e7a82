package api

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/schema"
	"opsmesh/mesh/store"
)

// cloudTimeout ends a look into a cloud before the client gives up on the server.
const cloudTimeout = 25 * time.Second

type addressQuery struct {
	Page
	ipqueue.Filter
}

type byAddress struct {
	IP string `path:"ip"`
}

type ofValidation struct {
	Validation string `query:"validation" doc:"Needed only to pick one of several."`
}

func (s *server) addressRoutes() {
	handle(s, route{"validationStatus", "GET /api/v1/admin/status", "Count the addresses, and describe the queues", access.Read}, (*call).validationStatus)
	handle(s, route{"listAddresses", "GET /api/v1/admin/ips", "List the addresses in numeric order", access.Read}, (*call).listAddresses)
	handle(s, route{"getAddress", "GET /api/v1/admin/ips/{ip}", "Read an address and its checks", access.Read}, (*call).getAddress)
	handle(s, route{"listAttempts", "GET /api/v1/admin/ips/{ip}/history", "List an address's ended attempts, newest first", access.Read}, (*call).listAttempts)
	handle(s, route{"recheckAddresses", "POST /api/v1/admin/recheck", "Queue finished addresses again, each in its last validation", access.Operate}, (*call).recheck)
	handle(s, route{"listFreeAddresses", "GET /api/v1/admin/free-ips", "List the cloud project's floating IPs that are attached to nothing", access.Operate}, (*call).freeAddresses)
	handle(s, route{"addAddresses", "POST /api/v1/admin/ips", "Queue addresses", access.Operate},
		func(c *call, in *withBody[ipqueue.Addition]) (ipqueue.Receipt, error) {
			return submit(c, fsm.AddAddresses, in.Body)
		})
	handle(s, route{"cancelAddresses", "POST /api/v1/admin/cancel", "Take unfinished addresses out of validation", access.Operate},
		func(c *call, in *withBody[ipqueue.Filter]) (ipqueue.Receipt, error) {
			return submit(c, fsm.CancelAddresses, in.Body)
		})
	pause := func(paused bool) func(*call, *ofValidation) ([]ipqueue.QueueStatus, error) {
		return func(c *call, in *ofValidation) ([]ipqueue.QueueStatus, error) {
			return submit(c, fsm.PauseQueue, fsm.Pausing{Validation: in.Validation, Paused: paused})
		}
	}
	handle(s, route{"pauseQueue", "POST /api/v1/admin/pause", "Stop claiming addresses", access.Operate}, pause(true))
	handle(s, route{"resumeQueue", "POST /api/v1/admin/resume", "Overrule what holds the queue, and take back nodes that were set aside", access.Operate}, pause(false))
}

// eachAddress visits the addresses after a key in order, until visit returns false. It reads the live ones a few
// at a time, so that a long queue does not hold up the state machine.
func (c *call) eachAddress(after string, visit func(ipqueue.Address) bool) error {
	keyOf := func(a ipqueue.Address) string { return ipqueue.Key(a.Address) }
	for atOnce := 64; ; atOnce = min(4*atOnce, 4096) {
		alive := live(c, func(s *fsm.State) []ipqueue.Address { return s.Addresses.Unfinished(after, atOnce) })
		more, last := true, ""
		if len(alive) == atOnce {
			last = keyOf(alive[atOnce-1])
		}
		err := merged(c, keyed(alive, keyOf), ipqueue.Finished, store.Range{After: after}, func(a ipqueue.Address) bool {
			more = visit(a)
			return more && keyOf(a) != last
		})
		if after = last; err != nil || !more || last == "" {
			return err
		}
	}
}

func (c *call) validationStatus(*struct{}) (schema.ValidationStatus, error) {
	status := schema.ValidationStatus{
		States: map[ipqueue.State]int{}, Results: map[ipqueue.Verdict]int{},
		Queues:     live(c, func(s *fsm.State) []ipqueue.QueueStatus { return s.Addresses.Queues() }),
		Validators: live(c, func(s *fsm.State) []ipqueue.ValidatorStatus { return s.Addresses.Validators() }),
	}
	err := c.eachAddress("", func(a ipqueue.Address) bool {
		status.Total++
		if status.States[a.State]++; a.Result != "" {
			status.Results[a.Result]++
		}
		return true
	})
	return status, err
}

func (c *call) freeAddresses(in *ofValidation) ([]string, error) {
	config, err := replica.Lookup(c.replica, func(s *fsm.State) (*spec.Validation, error) { return s.Addresses.Choose(in.Validation) })
	if err != nil {
		return nil, err
	} else if !config.Real() {
		return nil, core.Refuse(core.Invalid, "%s is in mock mode, so it has no cloud project", config.Ref())
	}
	ctx, cancel := context.WithTimeout(c.ctx(), cloudTimeout)
	defer cancel()
	free, err := c.host.FreeAddresses(ctx, ipqueue.PortOf(config.Validators[0], config))
	if err != nil {
		// Clients repeat a request that finds a server unavailable, and many failed logins lock an account.
		return nil, core.AsRefusal(err, core.Conflict)
	}
	return free, nil
}

func addressKey(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil {
		return "", core.Refuse(core.Invalid, "%q is not an IP address", text)
	}
	return ipqueue.Key(text), nil
}

func (c *call) listAddresses(q *addressQuery) ([]ipqueue.Address, error) {
	selects, err := q.Compile()
	var after string
	if err == nil && q.After != "" {
		after, err = addressKey(q.After)
	}
	if err != nil {
		return nil, invalid(err)
	}
	addresses := []ipqueue.Address{}
	err = c.eachAddress(after, func(a ipqueue.Address) bool {
		if q.Brief {
			a = ipqueue.Address{Summary: a.Summary}
		}
		if selects(a.Summary) {
			addresses = append(addresses, a)
		}
		return q.Limit == 0 || len(addresses) < q.Limit
	})
	return addresses, err
}

func (c *call) listAttempts(in *byAddress) ([]ipqueue.Address, error) {
	if _, err := c.getAddress(in); err != nil {
		return nil, err
	}
	attempts, err := collect(c, nil, ipqueue.Attempts, store.Range{Prefix: ipqueue.Key(in.IP)}, 0, nil)
	slices.Reverse(attempts)
	return attempts, err
}

func (c *call) recheck(in *withBody[ipqueue.Filter]) (ipqueue.Receipt, error) {
	selects, err := in.Body.Compile()
	if err != nil {
		return ipqueue.Receipt{}, invalid(err)
	}
	if err := c.cluster.Sync(c.ctx()); err != nil {
		return ipqueue.Receipt{}, err
	}
	var additions []ipqueue.Addition
	err = c.eachAddress("", func(a ipqueue.Address) bool {
		if a.State.Final() && selects(a.Summary) {
			i := slices.IndexFunc(additions, func(other ipqueue.Addition) bool { return other.Validation == a.Validation })
			if i < 0 {
				i, additions = len(additions), append(additions, ipqueue.Addition{Validation: a.Validation})
			}
			additions[i].Addresses = append(additions[i].Addresses, a.Address)
		}
		return true
	})
	if err != nil {
		return ipqueue.Receipt{}, err
	}
	return submit(c, fsm.RecheckAddresses, additions)
}

func (c *call) getAddress(in *byAddress) (ipqueue.Address, error) {
	key, err := addressKey(in.IP)
	if err != nil {
		return ipqueue.Address{}, err
	}
	return find(c, "record of "+in.IP+": queue it with opsmesh ip add", func(s *fsm.State) (ipqueue.Address, bool) { return s.Addresses.Get(in.IP) }, ipqueue.Finished, key)
}
