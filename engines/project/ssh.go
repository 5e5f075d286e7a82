package project

import "strings"

// quote makes text one word of a shell command.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// KnownHostsOption is the words of a shell command that have ssh check host keys against a file.
func KnownHostsOption(path string) string { return "-o " + quote(`UserKnownHostsFile="`+path+`"`) }

// SSHEnv has Git and Subversion use a key and known hosts, each of which may be empty.
func SSHEnv(keyPath, knownHostsPath string) []string {
	if keyPath == "" && knownHostsPath == "" {
		return nil
	}
	command := "ssh -o BatchMode=yes"
	if keyPath != "" {
		command += " -o IdentitiesOnly=yes -i " + quote(keyPath)
	}
	if knownHostsPath != "" {
		command += " " + KnownHostsOption(knownHostsPath)
	}
	return []string{"GIT_SSH_COMMAND=" + command, "SVN_SSH=" + command}
}
