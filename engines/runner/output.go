package runner

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"opsmesh/fsm/core"
	"opsmesh/fsm/task"
)

const (
	// Of long output the mesh keeps this much from the start, and as much from the end.
	keptBytes = 512 << 10
	// A result itself holds this much from each end.
	returnBytes = 32 << 10
)

// output follows the file to which a step prints.
type output struct {
	path   string
	report func(task.Report)
	sent   int64
}

// open gives the file and its size, or nil: a step may have removed it, and has then printed nothing that is known.
func (o *output) open() (*os.File, int64) {
	file, err := os.OpenFile(o.path, os.O_RDWR, 0)
	if err != nil {
		return nil, 0
	}
	info, err := file.Stat()
	if err != nil {
		return file, 0
	}
	return file, info.Size()
}

func read(file *os.File, from, to int64) []byte {
	data := make([]byte, max(0, to-from))
	n, _ := file.ReadAt(data, from) // a short read is all that there is
	return data[:n]
}

func (o *output) send(data []byte) {
	if len(data) > 0 {
		o.report(task.Report{Output: &task.Output{Offset: o.sent, Data: data}})
		o.sent += int64(len(data))
	}
}

// advance sends what is new of the start, and frees the disk under the middle.
func (o *output) advance() {
	file, size := o.open()
	defer file.Close()
	o.send(read(file, o.sent, min(size, keptBytes)))
	if size > 2*keptBytes {
		free(file, keptBytes, size-keptBytes)
	}
}

// finish sends the rest, and returns the output as a result holds it.
func (o *output) finish() (text json.RawMessage, abridged bool) {
	file, size := o.open()
	defer file.Close()
	o.send(ends(file, o.sent, size, keptBytes))
	return core.JSON(strings.TrimRight(string(ends(file, 0, size, returnBytes)), "\n")), size > 2*returnBytes
}

// ends reads from an offset to size, leaving out whatever is more than keep from both ends of the file.
func ends(file *os.File, from, size, keep int64) []byte {
	if size <= 2*keep {
		return read(file, from, size)
	}
	cut := fmt.Appendf(read(file, from, keep), "\n[opsmesh: %d bytes cut]\n", size-2*keep)
	return append(cut, read(file, size-keep, size)...)
}
