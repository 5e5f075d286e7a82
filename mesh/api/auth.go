package api

import (
	"cmp"
	"strings"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/mesh/replica"
)

func (c *call) secret() (string, error) {
	scheme, secret, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = c.saltSecret()
	}
	if secret == "" {
		return "", core.Refuse(core.Unauthenticated, "a token is needed: send the header Authorization: Bearer TOKEN")
	}
	return strings.TrimSpace(secret), nil
}

// authenticate does not refuse a token on the word of a replica that may not have heard of it yet.
func (c *call) authenticate(sync bool) error {
	secret, err := c.secret()
	if err != nil {
		return err
	}
	if sync {
		c.stale = c.cluster.Sync(c.ctx())
	}
	if c.token, err = c.lookUp(access.HashSecret(secret)); err != nil && !sync {
		return c.authenticate(true)
	} else if err != nil {
		return cmp.Or(c.stale, err)
	}
	return nil
}

func (c *call) lookUp(hash access.Hash) (access.Token, error) {
	return replica.Lookup(c.replica, func(s *fsm.State) (access.Token, error) { return s.Tokens.Authenticate(hash, time.Now()) })
}

func (c *call) authorize(needs access.Permission, sync bool) error {
	if err := c.authenticate(sync); err != nil {
		return err
	}
	if !needs.HeldBy(c.token.Roles) {
		return core.Refuse(core.Forbidden, "token %q may not %s: that needs one of the roles %v, and it has %v",
			c.token.Name, needs, needs.Holders(), c.token.Roles)
	}
	return nil
}
