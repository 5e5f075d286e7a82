package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"time"

	"opsmesh/fsm/match"
)

// Schema is the shape in which events are delivered.
type Schema string

// The schemas. The default is CloudEvents.
const (
	CloudEvents Schema = "cloudevents"
	AzureFleet  Schema = "azure-fleet"
)

// Subscription delivers events to a URL.
type Subscription struct {
	Header
	Tags   []string `json:"tags"`
	URL    string   `json:"url"`
	Schema Schema   `json:"schema,omitempty"`
	// BearerSecret and HMACSecret name secrets.
	BearerSecret string `json:"bearer_secret,omitempty"`
	HMACSecret   string `json:"hmac_secret,omitempty"`
	// Handshake asks for the receiver's consent, in the name of Origin, before anything is sent.
	Handshake   bool     `json:"handshake,omitempty"`
	Origin      string   `json:"origin,omitempty"`
	MaxAttempts int      `json:"max_attempts,omitempty"`
	RetryDelay  Duration `json:"retry_delay,omitempty"`
}

// Attempts is how often an event is tried before it becomes a dead letter.
func (s *Subscription) Attempts() int { return cmp.Or(s.MaxAttempts, 30) }

// Backoff is the wait after a failed attempt, counted from one. It doubles up to the ceiling.
func Backoff(first Duration, attempt int, ceiling time.Duration) time.Duration {
	wait := cmp.Or(time.Duration(first), time.Second)
	for ceiling = max(ceiling, wait); attempt > 1 && wait < ceiling; attempt-- {
		wait *= 2
	}
	return min(wait, ceiling)
}

func (s *Subscription) check(p *problems) {
	if len(s.Tags) == 0 {
		p.add(errors.New("tags is required: give globs such as mesh/gate/*"), "tags")
	}
	for _, tag := range s.Tags {
		_, err := match.ParseGlob(tag)
		p.add(err, "tags")
	}
	if u, err := url.Parse(s.URL); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		p.add(fmt.Errorf("url %q is not an http or https URL", s.URL), "url")
	}
	p.add(checkNoPassword(s.URL), "url")
	p.add(OneOf("schema", s.Schema, CloudEvents, AzureFleet), "schema")
	if s.Origin != "" && CheckNodeName(s.Origin) != nil {
		p.add(fmt.Errorf("origin %q is not a DNS name", s.Origin), "origin")
	}
	if s.MaxAttempts < 0 {
		p.add(errors.New("max_attempts must be positive"), "max_attempts")
	}
}
