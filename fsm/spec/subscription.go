package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/meta"
	"opsmesh/fsm/spec/param"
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
	meta.Header
	Tags   []string `json:"tags"`
	URL    string   `json:"url"`
	Schema Schema   `json:"schema,omitempty"`
	// SealedURL is the whole URL, if that has a credential in it.
	SealedURL json.RawMessage `json:"-" cbor:"sealed_url,omitempty"`
	// BearerSecret and HMACSecret name secrets.
	BearerSecret string `json:"bearer_secret,omitempty"`
	HMACSecret   string `json:"hmac_secret,omitempty"`
	// Handshake asks for the receiver's consent, in the name of Origin, before anything is sent.
	Handshake   bool           `json:"handshake,omitempty"`
	Origin      string         `json:"origin,omitempty"`
	MaxAttempts int            `json:"max_attempts,omitempty"`
	RetryDelay  param.Duration `json:"retry_delay,omitempty"`
}

// Attempts is how often an event is tried before it becomes a dead letter.
func (s *Subscription) Attempts() int { return cmp.Or(s.MaxAttempts, 30) }

// Check finds what is wrong with the resource alone.
func (s *Subscription) Check(p *check.Problems) {
	if len(s.Tags) == 0 {
		p.Add(errors.New("tags is required: give globs such as mesh/gate/*"), "tags")
	}
	for _, tag := range s.Tags {
		p.Add(check.Glob(tag), "tags")
	}
	p.Add(cmp.Or(check.NoPassword(s.URL), check.WebURL("url", s.URL)), "url")
	p.Add(check.OneOf("schema", s.Schema, CloudEvents, AzureFleet), "schema")
	if s.Origin != "" && check.NodeName(s.Origin) != nil {
		p.Add(fmt.Errorf("origin %q is not a DNS name", s.Origin), "origin")
	}
	if s.MaxAttempts < 0 {
		p.Add(errors.New("max_attempts must be positive"), "max_attempts")
	}
}
