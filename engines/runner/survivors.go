package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// The variables by which a step's processes are known. The second is for those whose artifacts lie elsewhere.
const (
	artifactsVariable = "OPSMESH_ARTIFACTS"
	folderVariable    = "OPSMESH_TASK_FOLDER"
)

// member is a process, and the session that it is in. Each step has a session of its own.
type member struct{ pid, session int }

// processes lists those that have not exited. A system without /proc gives none.
func processes() (found []member) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "stat")) // it may have gone
		var state string
		var parent, group, session int
		_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group, &session)
		if err == nil && state != "Z" && state != "X" {
			found = append(found, member{pid: pid, session: session})
		}
	}
	return found
}

func inSessions(sessions []int) []member {
	if len(sessions) == 0 {
		return nil
	}
	return slices.DeleteFunc(processes(), func(m member) bool { return !slices.Contains(sessions, m.session) })
}

// sessionsOf finds what is left of a step whose supervisor has gone unseen, by the environment that its processes
// inherit: since then, and above all after a reboot, the recorded id may have become another program's.
// With no recorded id, every session that the step has started counts.
func sessionsOf(dir string, recorded int) (sessions []int) {
	mark := []byte(artifactsVariable + "=" + filepath.Join(dir, artifactsFile) + "\x00")
	lentMark := []byte(folderVariable + "=" + dir + "\x00")
	for _, m := range processes() {
		if (recorded != 0 && m.session != recorded) || slices.Contains(sessions, m.session) {
			continue
		}
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", m.pid)) // another user's is not the step's
		if bytes.Contains(environment, mark) || bytes.Contains(environment, lentMark) {
			sessions = append(sessions, m.session)
		}
	}
	return sessions
}
