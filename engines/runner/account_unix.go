//go:build unix

package runner

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// become has a command start as the account, which also gets its output: /dev/stderr is opened by its owner.
func (a *account) become(cmd *exec.Cmd, output *os.File) error {
	if !a.other() {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(a.uid), Gid: uint32(a.gid), Groups: a.groups}
	return output.Chown(a.uid, a.gid)
}

// ownerOf gives a file's user and group.
func ownerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// openLent opens only a plain file of the folder's owner. By a link, a step could have the node read any file for it.
func openLent(folder, name string) (*os.File, error) {
	errNotOwn := errors.New("it must be a plain file of the step's user")
	file, err := os.OpenFile(filepath.Join(folder, name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errNotOwn
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	lent, lentErr := os.Stat(folder)
	if err = errors.Join(err, lentErr); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	owner, _ := ownerOf(info)
	if user, _ := ownerOf(lent); owner != user || !info.Mode().IsRegular() {
		return nil, errors.Join(errNotOwn, file.Close())
	}
	return file, nil
}
