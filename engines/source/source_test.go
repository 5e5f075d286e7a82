package source_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"opsmesh/engines/source"
	"opsmesh/fixtures/outlet"
	"opsmesh/fixtures/standin"
	"opsmesh/fsm/spec/rulebook"
)

func TestASeriesPlaysOnceUntilItChanges(t *testing.T) {
	out := outlet.New(t)
	for range 2 {
		source.Range(t.Context(), &rulebook.RangeSource{Limit: 2}, out)
	}
	source.Generic(t.Context(), &rulebook.GenericSource{
		Payload: []byte(`[{"a": 1}, {"a": 2}]`), LoopCount: 2, CreateIndex: "n", EventDelay: 1, FinalPayload: []byte(`{"end": true}`),
	}, out)
	for _, want := range []string{`{"i": 0}`, `{"i": 1}`, `{"a": 1, "n": 0}`, `{"a": 2, "n": 1}`, `{"a": 1, "n": 2}`, `{"a": 2, "n": 3}`, `{"end": true}`} {
		out.Next("", want)
	}
}

func TestWebhookTakesOnlyJSONWithItsToken(t *testing.T) {
	port, err := standin.FreePort(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	out, hash := outlet.New(t), sha256.Sum256([]byte("sesame"))
	out.Start(func(ctx context.Context) {
		source.Webhook(ctx, &rulebook.WebhookSource{Host: "127.0.0.1", Port: port, TokenHash: hash[:]}, out)
	})
	out.Reports("")
	post := func(token, body string, want int) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/alerts", port), strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("status %d, want %d", response.StatusCode, want)
		}
	}
	post("wrong", `{}`, http.StatusUnauthorized)
	post("sesame", `{`, http.StatusBadRequest)
	post("sesame", strings.Repeat(" ", 1<<20+1), http.StatusRequestEntityTooLarge)
	post("sesame", "{\n\"up\": false}", http.StatusOK)
	meta := fmt.Sprint(out.Next("", `{"payload": {"up": false}}`)["meta"])
	if !strings.Contains(meta, "endpoint:alerts") || strings.Contains(meta, "sesame") {
		t.Errorf("meta is %s", meta)
	}
	out.Full.Store(true)
	post("sesame", `{}`, http.StatusServiceUnavailable)
}
