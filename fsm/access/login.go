package access

import (
	"cmp"
	"slices"
	"time"

	"opsmesh/fsm/core"
)

const (
	sessionLifetime = 12 * time.Hour
	// maxSessions bounds the sessions of one token. A further login ends the oldest.
	maxSessions = 100
)

// Login makes a session that may do what its token may, and that ends with it.
func (m *Machine) Login(parent, hash Hash) (Token, error) {
	now := m.ledger.Now()
	session, err := m.Authenticate(parent, now)
	if err != nil || session.Login {
		return Token{}, cmp.Or(err, core.Refuse(core.Unauthenticated, "a session cannot log in"))
	}
	if others := m.sessions(parent); len(others) >= maxSessions {
		m.remove(slices.MinFunc(others, func(a, b *Token) int { return a.Created.Compare(b.Created) }))
	}
	if end := now.Add(sessionLifetime); session.Expires.IsZero() || session.Expires.After(end) {
		session.Expires = end
	}
	// No token's own name has a colon.
	session.Name += ":" + m.ledger.NextID("login")
	session.Login, session.Parent, session.Hash, session.Created = true, parent, hash, now
	m.tokens.Put(session.Name, &session)
	m.byHash[hash] = &session
	m.ledger.Audit("token/login", session.Name)
	return session, nil
}

// Logout ends a session.
func (m *Machine) Logout(hash Hash) error {
	session := m.byHash[hash]
	if session == nil || !session.Login {
		return core.Refuse(core.Invalid, "this is no session: a token is ended by revoking it")
	}
	m.remove(session)
	m.ledger.Audit("token/logout", session.Name)
	return nil
}

func (m *Machine) sessions(parent Hash) (sessions []*Token) {
	for _, token := range m.tokens.Sorted() {
		if token.Parent == parent {
			sessions = append(sessions, token)
		}
	}
	return sessions
}
