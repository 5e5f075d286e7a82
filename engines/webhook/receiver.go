package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"opsmesh/engines/retry"
	"opsmesh/engines/supervise"
	"opsmesh/fsm/event"
	"opsmesh/fsm/spec"
)

const (
	answerTimeout = 30 * time.Second
	maxRetryAfter = 24 * time.Hour
)

// receiver is the HTTP side of a subscription, after the CloudEvents webhook specification.
type receiver struct {
	*spec.Subscription
	mesh   string
	secret func(name string) (string, error)
	client *http.Client

	spacing  time.Duration // between requests, if the handshake has limited their rate
	lastSent time.Time
}

func newReceiver(s *spec.Subscription, mesh string, secret func(string) (string, error)) *receiver {
	return &receiver{Subscription: s, mesh: mesh, secret: secret, client: &http.Client{
		Transport: http.DefaultTransport.(*http.Transport).Clone(), Timeout: answerTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// failure is why a receiver did not take an event.
type failure struct {
	reason     string
	final      bool // the same request would fail again
	retired    bool // the receiver wants nothing more
	retryAfter time.Duration
}

func (r *receiver) origin() string { return cmp.Or(r.Origin, "opsmesh.internal") }

// call returns the answer with its body read and closed. Its errors leave out the URL, which may hold a key.
func (r *receiver) call(ctx context.Context, method string, body []byte) (status int, header http.Header, err error) {
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(body))
	if err == nil {
		err = r.authenticate(request.Header, body)
	}
	if err != nil {
		return 0, nil, err
	}
	if request.Header.Set("User-Agent", "opsmesh"); body != nil {
		request.Header.Set("Content-Type", "application/cloudevents+json; charset=utf-8")
	}
	if r.Handshake {
		request.Header.Set("WebHook-Request-Origin", r.origin())
	}
	response, err := r.client.Do(request)
	if err != nil {
		return 0, nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection can be used again
	return response.StatusCode, response.Header, nil
}

func (r *receiver) authenticate(header http.Header, body []byte) error {
	if r.BearerSecret != "" {
		token, err := r.secret(r.BearerSecret)
		if err != nil {
			return err
		}
		header.Set("Authorization", "Bearer "+token)
	}
	if r.HMACSecret != "" {
		key, err := r.secret(r.HMACSecret)
		if err != nil {
			return err
		}
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write(body)
		header.Set("Opsmesh-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	return nil
}

// handshake asks for consent, which a 200 alone is not.
func (r *receiver) handshake(ctx context.Context) error {
	status, header, err := r.call(ctx, http.MethodOptions, nil)
	if err != nil {
		return err
	}
	if allowed := header.Get("WebHook-Allowed-Origin"); allowed != "*" && !strings.EqualFold(allowed, r.origin()) {
		return fmt.Errorf("HTTP %d without WebHook-Allowed-Origin: %s", status, r.origin())
	}
	if perMinute, _ := strconv.Atoi(header.Get("WebHook-Allowed-Rate")); perMinute > 0 { // "*" is no limit
		r.spacing = time.Minute / time.Duration(perMinute)
	}
	return nil
}

var finalStatuses = []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType}

// send makes an event that causes a panic a dead letter, so that the events behind it still go.
func (r *receiver) send(ctx context.Context, e event.Event) (failed *failure) {
	err := supervise.Recover(func() error {
		failed = r.post(ctx, e)
		return nil
	})
	if err != nil {
		return &failure{reason: err.Error(), final: true}
	}
	return failed
}

func (r *receiver) post(ctx context.Context, e event.Event) *failure {
	body := cloudEvent(r.mesh, e)
	if r.Schema == spec.AzureFleet {
		if body = fleetEvent(r.mesh, e); body == nil {
			return nil
		}
	}
	if wait := time.Until(r.lastSent.Add(r.spacing)); wait > 0 {
		_ = pause(ctx, wait) // the call fails if ctx has ended
	}
	r.lastSent = time.Now()
	status, header, err := r.call(ctx, http.MethodPost, body)
	switch {
	case err != nil:
		return &failure{reason: err.Error()}
	case status >= 200 && status < 300:
		return nil
	}
	return &failure{
		reason: fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)), retryAfter: retry.After(header, maxRetryAfter),
		final: slices.Contains(finalStatuses, status), retired: status == http.StatusGone,
	}
}
