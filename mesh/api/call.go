package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/schema"
)

const (
	maxOpenBody = 64 << 10
	// Bodies of more than smallBody wait for their share of maxBodies, which bounds the memory of them all.
	smallBody = 1 << 20
	maxBodies = 8 * schema.MaxBody
)

// call is one admitted request.
type call struct {
	*server
	w       http.ResponseWriter
	request *http.Request
	token   access.Token
	body    []byte
	sealed  bool  // whether the body held a secret
	stale   error // why the replica may be behind
}

func (c *call) ctx() context.Context { return c.request.Context() }

// admit checks the caller, makes a read current, and takes in a write's body.
func (s *server) admit(w http.ResponseWriter, request *http.Request, needs access.Permission) (*call, error) {
	c := &call{server: s, w: w, request: request}
	reading := request.Method == http.MethodGet || request.Method == http.MethodHead
	limit := int64(maxOpenBody)
	if needs != open {
		// Status needs only Identify, and must answer at once when there is no leader.
		if err := c.authorize(needs, reading && (needs != access.Identify || s.cluster.Led())); err != nil {
			return nil, err
		}
		limit = schema.MaxBody
		c.describeMesh()
	}
	if reading {
		return c, nil
	}
	return c, c.readBody(limit)
}

func (c *call) describeMesh() {
	head, servers := replica.Lookup(c.replica, func(s *fsm.State) (core.Head, []string) { return s.Ledger.Head(), s.Nodes.ServerAddresses() })
	header := c.w.Header()
	c.setSeq(head.LastSeq)
	header.Set(schema.HeaderEpoch, strconv.FormatUint(head.Epoch, 10))
	header.Set(schema.HeaderServers, strings.Join(servers, ","))
	if c.stale != nil {
		header.Set(schema.HeaderStale, c.stale.Error())
	}
}

func (c *call) setSeq(seq uint64) { c.w.Header().Set(schema.HeaderSeq, strconv.FormatUint(seq, 10)) }

func (c *call) readBody(limit int64) error {
	tooLarge := func() error { return core.Refuse(core.TooLarge, "the request is larger than %d KiB", limit>>10) }
	if c.request.ContentLength > limit {
		return tooLarge()
	}
	if size := c.request.ContentLength; size > smallBody || (size < 0 && limit > smallBody) {
		if size < 0 {
			size = limit
		}
		if c.bodies.Acquire(c.ctx(), size) != nil {
			return c.ctx().Err()
		}
		context.AfterFunc(c.ctx(), func() { c.bodies.Release(size) })
	}
	body := bytes.NewBuffer(make([]byte, 0, max(0, c.request.ContentLength)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(c.w, c.request.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge()
	} else if err != nil {
		return core.Refuse(core.Invalid, "reading the request: %v", err)
	}
	c.body, c.request.Body = body.Bytes(), io.NopCloser(body)
	return nil
}

// qualify keeps a replica that may be behind from saying that something does not exist.
func (c *call) qualify(err error) error {
	if c.stale != nil && core.Refused(err, core.NotFound) {
		return c.stale
	}
	return err
}

// live runs a view of the live state.
func live[T any](c *call, view func(*fsm.State) T) T { return replica.Read(c.replica, view) }

// find looks for a record among the live ones, and then in history.
func find[R any](c *call, what string, get func(*fsm.State) (R, bool), history core.History[R], key string) (R, error) {
	record, found := replica.Lookup(c.replica, get)
	if found {
		return record, nil
	}
	record, found, err := replica.Archived(c.replica, history, key)
	if err == nil && !found {
		err = core.Refuse(core.NotFound, "there is no %s", what)
	}
	return record, err
}
