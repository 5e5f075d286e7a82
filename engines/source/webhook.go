package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/watch"
)

// Webhook takes events over HTTP until ctx ends. It answers 200 once an event is on the node's disk.
func Webhook(ctx context.Context, config *rulebook.WebhookSource, out watch.Outlet) {
	for live := true; live; live = out.Pause(ctx, time.Second) {
		if err := listen(ctx, config, out); ctx.Err() == nil {
			out.Health(err)
		}
	}
}

func listen(ctx context.Context, config *rulebook.WebhookSource, out watch.Outlet) error {
	server := &http.Server{
		ReadTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if status, err := receive(r, config, out); err != nil {
				http.Error(w, err.Error(), status)
			}
		}),
		BaseContext: func(net.Listener) context.Context {
			out.Health(nil) // only now are the port and the certificate known to be good
			return context.WithoutCancel(ctx)
		},
	}
	address := net.JoinHostPort(cmp.Or(config.Host, "127.0.0.1"), strconv.Itoa(config.Port))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if config.CertFile != "" {
		return server.ServeTLS(listener, config.CertFile, cmp.Or(config.KeyFile, config.CertFile))
	}
	return server.Serve(listener)
}

func receive(r *http.Request, config *rulebook.WebhookSource, out watch.Outlet) (status int, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if hash := sha256.Sum256([]byte(token)); !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(hash[:], config.TokenHash) != 1 {
		return http.StatusUnauthorized, errors.New("send the source's token as Authorization: Bearer TOKEN")
	}
	if r.Method != http.MethodPost {
		return http.StatusMethodNotAllowed, errors.New("use POST")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, event.MaxData+1))
	switch {
	case len(body) > event.MaxData:
		return http.StatusRequestEntityTooLarge, errors.New("the event is larger than 1 MiB")
	case err != nil || !jsontext.Value(body).IsValid():
		return http.StatusBadRequest, errors.New("the body is not valid JSON")
	}
	headers := map[string]string{}
	for name, values := range r.Header {
		if name != "Authorization" {
			headers[name] = strings.Join(values, ", ")
		}
	}
	err = out.Post(nil, watch.Notice{Data: core.JSON(map[string]any{
		"payload": json.RawMessage(body),
		"meta":    map[string]any{"endpoint": strings.TrimPrefix(r.URL.Path, "/"), "headers": headers},
	})})
	if core.Refused(err, core.TooLarge) {
		return http.StatusRequestEntityTooLarge, err
	}
	if core.Refused(err, core.Invalid) {
		return http.StatusBadRequest, err
	}
	return http.StatusServiceUnavailable, err
}
