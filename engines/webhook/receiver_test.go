package webhook

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"opsmesh/fsm/event"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/spec"
)

func answering(t *testing.T, status int, header, value string) *receiver {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set(header, value); r.URL.Path == "/" {
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(server.Close)
	return newReceiver(&spec.Subscription{URL: server.URL, Handshake: true}, "mesh", nil)
}

func TestAnswers(t *testing.T) {
	e := event.Event{Tag: "a", Data: []byte("1")}
	for status, want := range map[int]*failure{
		202: nil,
		307: {reason: "HTTP 307 Temporary Redirect"},
		403: {reason: "HTTP 403 Forbidden", final: true},
		410: {reason: "HTTP 410 Gone", retired: true},
		500: {reason: "HTTP 500 Internal Server Error"},
	} {
		fsmtest.Equal(t, "failure", answering(t, status, "Location", "/elsewhere").send(t.Context(), e), want)
	}
	fsmtest.Equal(t, "wait", answering(t, 429, "Retry-After", "90").send(t.Context(), e).retryAfter, 90*time.Second)
	fsmtest.Equal(t, "wait until a far date", answering(t, 503, "Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT").send(t.Context(), e).retryAfter, maxRetryAfter)
}

func TestA200AloneIsNoConsent(t *testing.T) {
	fsmtest.Refuses(t, answering(t, 200, "Allow", "POST").handshake(t.Context()), "without WebHook-Allowed-Origin")
	fsmtest.Refuses(t, answering(t, 200, "WebHook-Allowed-Origin", "someone.else").handshake(t.Context()), "without WebHook-Allowed-Origin")
	fsmtest.Equal(t, "any origin", answering(t, 200, "WebHook-Allowed-Origin", "*").handshake(t.Context()), nil)
}
