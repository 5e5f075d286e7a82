package runner

import (
	"os"

	"golang.org/x/sys/unix"
)

// free gives back the disk under a part of the file, where the file system can.
func free(file *os.File, from, to int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, from, to-from)
}
