//go:build integration

package project

import (
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"testing"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/spec"
)

func repository(t *testing.T, script string) string {
	cmd := exec.CommandContext(t.Context(), "sh", "-euc", script)
	cmd.Dir = t.TempDir()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return cmd.Dir
}

func checkPassword(t *testing.T, project *spec.Project, refusal string) {
	_, _, err := Fetch(t.Context(), project, map[string]string{spec.UsePassword: "wrong"}, t.TempDir())
	fsmtest.Refuses(t, err, refusal)
	revision, _, err := Fetch(t.Context(), project, map[string]string{spec.UsePassword: `it's $ecret`}, t.TempDir())
	fsmtest.Equal(t, "error", err, nil)
	fsmtest.Equal(t, "there is a revision", revision != "", true)
}

func TestIntegrationGitPassword(t *testing.T) {
	root := repository(t, "git init -q site; cd site; echo a > a; git add a; git -c user.name=t -c user.email=t@localhost commit -qm a")
	git, err := exec.LookPath("git")
	fsmtest.Equal(t, "error", err, nil)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user == "ann" && password == `it's $ecret` {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	checkPassword(t, &spec.Project{SCMType: spec.Git, URL: server.URL + "/site", Username: "ann"}, "Authentication failed")
}

func TestIntegrationSubversionPassword(t *testing.T) {
	root := repository(t, `svnadmin create site
		printf '[general]\nanon-access = none\npassword-db = passwd\n' > site/conf/svnserve.conf
		printf '[users]\nann = %s\n' "it's \$ecret" > site/conf/passwd`)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	fsmtest.Equal(t, "error", err, nil)
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				server := exec.CommandContext(t.Context(), "svnserve", "--inetd", "--root", root)
				server.Stdin, server.Stdout = conn, conn
				_ = server.Run() // the client reports any failure
			}()
		}
	}()
	checkPassword(t, &spec.Project{SCMType: spec.Subversion, URL: "svn://" + listener.Addr().String() + "/site", Username: "ann"}, "Password incorrect")
}
