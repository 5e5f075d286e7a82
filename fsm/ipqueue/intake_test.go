package ipqueue_test

import (
	"fmt"
	"testing"

	"opsmesh/fsm"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/addrlist"
)

func TestTheLimitHoldsForAllQueuesOfACommand(t *testing.T) {
	r := newRig(t, "mock", "validators: [{node: absent}]")
	// Four full lists are exactly the limit.
	var documents []spec.Document
	var additions []ipqueue.Addition
	for i := range ipqueue.MaxUnfinished / addrlist.MaxAddresses {
		name := fmt.Sprint("q", i)
		r.configure(name, "mock", "validators: [{node: absent}]")
		stored, _ := r.Addresses.Choose(name)
		v := *stored
		for block := range addrlist.MaxAddresses / addrlist.MaxRange {
			v.IPAddresses = append(v.IPAddresses, fmt.Sprintf("127.%d%d.0.0/16", i+1, block))
		}
		documents = append(documents, spec.Document{Resource: spec.Resource{Validation: &v}, Position: "f.yaml:1"})
		additions = append(additions, ipqueue.Addition{Addresses: v.IPAddresses, Validation: name})
	}
	r.add("127.10.0.1")
	fsmtest.Equal(t, "with one that already waits", r.Addresses.Check(documents), nil)

	r.cancel(ipqueue.Filter{})
	r.add(first)
	const tooMany = "at most 1048576 addresses can wait at once, and 1 already do"
	_, err := fsmtest.Do(r.Rig, fsm.ApplyResources, documents)
	fsmtest.Refuses(t, err, "f.yaml:1: Validation/q3: ip_addresses: "+tooMany)
	_, err = fsmtest.Do(r.Rig, fsm.RecheckAddresses, additions)
	fsmtest.Refuses(t, err, tooMany)
	fsmtest.Equal(t, "waiting", len(r.Addresses.Unfinished("", 2)), 1)
	stored, _ := r.Addresses.Choose("q0")
	fsmtest.Equal(t, "stored", stored.IPAddresses, nil)
}
