package project

import "cmp"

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
