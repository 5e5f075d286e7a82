package project

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"opsmesh/engines/environ"
	"opsmesh/fsm/spec"
)

const fetchTimeout = 15 * time.Minute

// fetcher is one update of one project.
type fetcher struct {
	*spec.Project
	ctx      context.Context
	password string
	dir      string // where the files go
	env      []string
}

// Fetch gets a project's files as they are now. It works in a new folder under scratch, and removes it.
func Fetch(ctx context.Context, project *spec.Project, credentials map[string]string, scratch string) (revision string, packed []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("no end within %s", fetchTimeout))
	defer cancel()
	work, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(work)
	paths := map[string]string{}
	for _, use := range []string{spec.UseSSHKey, spec.UseKnownHosts} {
		if text := credentials[use]; text != "" {
			paths[use] = filepath.Join(work, use)
			err = errors.Join(err, os.WriteFile(paths[use], []byte(text+"\n"), 0o600))
		}
	}
	f := &fetcher{
		Project: project, ctx: ctx, password: credentials[spec.UsePassword], dir: filepath.Join(work, "files"),
		env: append(append(environ.Inherited(), "GIT_TERMINAL_PROMPT=0", "LC_ALL=C.UTF-8"), SSHEnv(paths[spec.UseSSHKey], paths[spec.UseKnownHosts])...),
	}
	if err == nil {
		revision, err = map[spec.SCMType]func() (string, error){spec.Git: f.git, spec.Subversion: f.subversion, spec.Archive: f.archive}[project.SCMType]()
	}
	if err == nil {
		packed, err = pack(f.dir)
	}
	return revision, packed, err
}

// Quote makes text one word of a shell command.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// SSHEnv has Git and Subversion use a key and known hosts, each of which may be empty.
func SSHEnv(keyPath, knownHostsPath string) []string {
	if keyPath == "" && knownHostsPath == "" {
		return nil
	}
	command := "ssh -o BatchMode=yes"
	if keyPath != "" {
		command += " -o IdentitiesOnly=yes -i " + Quote(keyPath)
	}
	if knownHostsPath != "" {
		command += " -o " + Quote(`UserKnownHostsFile="`+knownHostsPath+`"`)
	}
	return []string{"GIT_SSH_COMMAND=" + command, "SVN_SSH=" + command}
}

func (f *fetcher) run(stdin, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(f.ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = f.env, strings.NewReader(stdin), &stderr, time.Second
	stdout, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%s is not installed on the leading server", program)
	case err != nil:
		return "", cmp.Or(context.Cause(f.ctx), fmt.Errorf("%s: %.1000s", program, cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error())))
	}
	return strings.TrimSpace(string(stdout)), nil
}

// credentialHelper answers from the environment, so that the password is in no argument and no file.
const credentialHelper = `!f() { printf 'username=%s\npassword=%s\n' "$OPSMESH_GIT_USER" "$OPSMESH_GIT_PASSWORD"; }; f`

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

func (f *fetcher) git() (revision string, err error) {
	options := []string{"-C", f.dir}
	if u, err := url.Parse(f.URL); err == nil && f.password != "" {
		// Only the project's own host is told the password, and not a submodule's.
		scope := "credential." + u.Scheme + "://" + u.Host + ".helper="
		options = append(options, "-c", "credential.helper=", "-c", scope+credentialHelper)
		f.env = append(f.env, "OPSMESH_GIT_USER="+cmp.Or(f.Username, u.User.Username(), "git"), "OPSMESH_GIT_PASSWORD="+f.password)
	}
	git := func(args ...string) {
		if err == nil {
			revision, err = f.run("", "git", append(options, args...)...)
		}
	}
	err = os.Mkdir(f.dir, 0o700)
	git("init", "--quiet")
	git("remote", "add", "--", "origin", f.URL)
	wanted := "FETCH_HEAD"
	git("fetch", "--quiet", "--depth=1", "--", "origin", cmp.Or(f.Branch, "HEAD"))
	// A server gives out a short commit id, or one behind its branches, only with its history.
	if err != nil && commitID.MatchString(f.Branch) {
		wanted, err = f.Branch, nil
		git("fetch", "--quiet", "--tags", "origin")
	}
	git("checkout", "--quiet", "--detach", wanted)
	if _, missing := os.Stat(filepath.Join(f.dir, ".gitmodules")); missing == nil {
		git("submodule", "--quiet", "update", "--init", "--recursive")
	}
	git("rev-parse", "HEAD")
	return revision, err
}

func (f *fetcher) subversion() (string, error) {
	svn := func(verb, revision string, args ...string) (string, error) {
		options := []string{verb, "--non-interactive", "--no-auth-cache", "--revision", revision}
		if f.Username != "" {
			options = append(options, "--username", f.Username)
		}
		if f.password != "" {
			options = append(options, "--password-from-stdin")
		}
		return f.run(f.password+"\n", "svn", append(options, args...)...)
	}
	// The closing @ keeps one in the URL from being read as a revision.
	revision, err := svn("info", cmp.Or(f.Branch, "HEAD"), "--show-item", "revision", "--", f.URL+"@")
	if err == nil {
		_, err = svn("export", revision, "--quiet", "--", f.URL+"@", f.dir)
	}
	return revision, err
}
