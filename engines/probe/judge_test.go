package probe

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

func TestATargetCanRequireAStatusABodyAndALatency(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(3 * time.Millisecond)
		if r.URL.Path == "/denied" {
			w.WriteHeader(http.StatusForbidden)
		} else if r.URL.Path != "/empty" {
			fmt.Fprint(w, "ok then")
		}
	})
	for _, c := range []struct {
		path   string
		expect spec.Expectation
		want   string
	}{
		{"/", spec.Expectation{Status: []int{200}, Body: "^ok", MaxLatencyMS: 60_000}, "passed"},
		{"/", spec.Expectation{Status: []int{204}}, `failed: status: HTTP 200 OK, and not one of \[204\]`},
		{"/denied", spec.Expectation{Status: []int{403}}, "passed"},
		{"/", spec.Expectation{Body: "^then"}, `failed: body: .* begins "ok then"`},
		{"/empty", spec.Expectation{Body: "ok"}, "failed: body"},
		{"/", spec.Expectation{MaxLatencyMS: 1}, "failed: latency: .* more than 1ms"},
	} {
		expect(t.Context(), t, loopback, spec.Probe{Type: spec.CheckHTTP, Dial: server.URL + c.path, Expect: c.expect},
			c.want)
	}
}

func TestUDPAndDNS(t *testing.T) {
	mirror, err := net.ListenPacket("udp", "127.0.0.1:0")
	fsmtest.Equal(t, "error", err, nil)
	defer mirror.Close()
	go func() {
		for buffer := make([]byte, 512); ; {
			size, from, err := mirror.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = mirror.WriteTo(buffer[:size], from)
		}
	}()
	udp, server := mirror.LocalAddr().String(), "dns://"+nameserver(t, "good.test. A 127.44.0.1")
	for _, c := range []struct {
		probe spec.Probe
		want  string
	}{
		{spec.Probe{Type: spec.CheckUDP, Dial: udp, Expect: spec.Expectation{Send: "hello", Body: "^hello$"}},
			"passed"},
		{spec.Probe{Type: spec.CheckUDP, Dial: udp, Expect: spec.Expectation{Body: "hello"}}, "failed: body"},
		{spec.Probe{Type: spec.CheckUDP, Dial: "127.0.0.1:1"}, "failed: refused"},
		{spec.Probe{Type: spec.CheckDNS, Dial: server}, "passed"},
		{spec.Probe{Type: spec.CheckDNS, Dial: server + "/good.test",
			Expect: spec.Expectation{Body: `^127\.44\.0\.1$`}}, "passed"},
		{spec.Probe{Type: spec.CheckDNS, Dial: server + "/good.test?type=mx"},
			"failed: body: the answer has no MX record"},
		{spec.Probe{Type: spec.CheckDNS, Dial: server + "/gone.test"}, "failed: status: NXDOMAIN"},
		{spec.Probe{Type: spec.CheckDNS, Dial: "dns://" + udp}, "failed: protocol"},
	} {
		expect(t.Context(), t, loopback, c.probe, c.want)
	}
}

func TestANameThatDoesNotResolveIsNoFinding(t *testing.T) {
	o := origin{address: loopback.address, resolver: resolverAt(nameserver(t))}
	expect(t.Context(), t, o, spec.Probe{Type: spec.CheckHTTP, Dial: "http://gone.test./"},
		"trouble: cannot resolve gone.test")
	expect(t.Context(), t, o, spec.Probe{Type: spec.CheckTCP, Dial: "broken.test.:1"},
		"trouble: cannot resolve broken.test")
}

func checkOne(t *testing.T, probe spec.Probe) (check task.Check) {
	probes := task.Probe{Checks: []spec.Probe{probe}, Timeout: patience}
	err := loopback.checkAll(t.Context(), probes, func(report task.Report) { check = *report.Finding.Check })
	fsmtest.Equal(t, "error", err, nil)
	return check
}

func TestAFailureIsConfirmedAndTraced(t *testing.T) {
	var calls atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			http.Redirect(w, r, "http://127.0.0.1:1/blocked?token=secret", http.StatusFound)
		}
	})
	check := checkOne(t, spec.Probe{Type: spec.CheckHTTP, Dial: server.URL})
	fsmtest.Equal(t, "reason", check.Reason, "passed on try 3, after status: HTTP 503 Service Unavailable")
	fsmtest.Equal(t, "answer", check.Answer, "HTTP 302 to http://127.0.0.1:1/blocked")
	fsmtest.Equal(t, "path", check.Path, nil)

	check = checkOne(t, spec.Probe{Type: spec.CheckTCP, Dial: "127.0.0.1:1"})
	fsmtest.Equal(t, "cause", check.Cause, task.CauseRefused)
	if runtime.GOOS == "linux" {
		fsmtest.Equal(t, "path", fmt.Sprint(check.Path.Hops, check.Path.Reached), "[127.0.0.1] true")
	}
}
