package api

import (
	"net/netip"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/ipqueue"
	"opsmesh/mesh/schema"
	"opsmesh/mesh/store"
)

type addressQuery struct {
	Page
	ipqueue.Filter
}

type byAddress struct {
	IP string `path:"ip"`
}

type ofValidation struct {
	Validation string `query:"validation" doc:"Default: all."`
}

func (s *server) addressRoutes() {
	handle(s, route{"validationStatus", "GET /api/v1/admin/status", "Count the addresses, and describe the queues", access.Read}, (*call).validationStatus)
	handle(s, route{"listAddresses", "GET /api/v1/admin/ips", "List the addresses in numeric order", access.Read}, (*call).listAddresses)
	handle(s, route{"getAddress", "GET /api/v1/admin/ips/{ip}", "Read an address and its checks", access.Read}, (*call).getAddress)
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
	handle(s, route{"resumeQueue", "POST /api/v1/admin/resume", "Claim addresses again, even with a site down", access.Operate}, pause(false))
}

func (c *call) unfinished() map[string]ipqueue.Address {
	return live(c, func(s *fsm.State) map[string]ipqueue.Address { return s.Addresses.Unfinished() })
}

func (c *call) validationStatus(*struct{}) (schema.ValidationStatus, error) {
	status := schema.ValidationStatus{
		States: map[ipqueue.State]int{}, Results: map[ipqueue.Verdict]int{},
		Queues: live(c, func(s *fsm.State) []ipqueue.QueueStatus { return s.Addresses.Queues() }),
	}
	err := merged(c, c.unfinished(), ipqueue.Finished, store.Range{}, func(a ipqueue.Address) bool {
		status.Total++
		if status.States[a.State]++; a.Result != "" {
			status.Results[a.Result]++
		}
		return true
	})
	return status, err
}

func addressKey(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil {
		return "", core.Refuse(core.Invalid, "%q is not an IP address", text)
	}
	return ipqueue.Key(text), nil
}

func (c *call) listAddresses(q *addressQuery) ([]ipqueue.Address, error) {
	selects, err := q.Compile()
	var keys store.Range
	if err == nil && q.After != "" {
		keys.After, err = addressKey(q.After)
	}
	if err != nil {
		return nil, invalid(err)
	}
	addresses, err := collect(c, c.unfinished(), ipqueue.Finished, keys, q.Limit, func(a ipqueue.Address) bool { return selects(a.Summary) })
	for i := range addresses {
		if q.Brief {
			addresses[i] = ipqueue.Address{Summary: addresses[i].Summary}
		}
	}
	return addresses, err
}

func (c *call) getAddress(in *byAddress) (ipqueue.Address, error) {
	key, err := addressKey(in.IP)
	if err != nil {
		return ipqueue.Address{}, err
	}
	return find(c, "record of "+in.IP+": queue it with opsmesh ip add", func(s *fsm.State) (ipqueue.Address, bool) { return s.Addresses.Get(in.IP) }, ipqueue.Finished, key)
}
