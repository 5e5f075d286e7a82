//go:build unix

package runner

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// The collector is a process of its own, which reads the pipes to which a node's steps print and writes a bounded
// part of each to disk. It outlives the node's process for as long as a step, or a step's background child, can print.

// collectorName is the name under which this program is the collector.
const collectorName = "opsmesh-output"

const (
	// maxPipe is the most that a pipe can hold.
	maxPipe = 1 << 20
)

// This makes a collector of every program that can run steps, tests included.
func init() {
	if len(os.Args) == 1 && os.Args[0] == collectorName {
		collect(os.Stdin)
		os.Exit(0)
	}
}

// collect takes a pipe, a file and a size for each step, and returns once the node has gone and every pipe has closed.
func collect(socket *os.File) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP) // the steps would die of a broken pipe
	conn, err := net.FileConn(socket)
	node, ok := conn.(*net.UnixConn)
	if err != nil || !ok {
		return
	}
	var pipes sync.WaitGroup
	defer pipes.Wait()
	for {
		size, control := make([]byte, 8), make([]byte, syscall.CmsgSpace(2*4))
		n, controlSize, _, _, err := node.ReadMsgUnix(size, control)
		if err != nil || n == 0 {
			return
		}
		messages, _ := syscall.ParseSocketControlMessage(control[:controlSize]) // then there are none
		for _, message := range messages {
			if fds, _ := syscall.ParseUnixRights(&message); len(fds) == 2 && syscall.SetNonblock(fds[0], true) == nil {
				kept := &ends{file: os.NewFile(uintptr(fds[1]), "output"), keep: int64(binary.BigEndian.Uint64(size))}
				pipes.Go(func() { kept.follow(os.NewFile(uintptr(fds[0]), "pipe")) })
			}
		}
	}
}

// ends keeps the start of some output in a file, and its end in memory until the step is over. The end then goes to
// its own offset, after a hole that takes no room.
type ends struct {
	file       *os.File
	keep, size int64
	tail       []byte
	failed     bool
}

func (e *ends) follow(pipe *os.File) {
	defer pipe.Close()
	buffer := make([]byte, 32<<10)
	for {
		_ = pipe.SetReadDeadline(time.Now().Add(pollEvery)) // every pipe takes one
		_, err := io.CopyBuffer(e, struct{ io.Reader }{pipe}, buffer)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if info, err := e.file.Stat(); err != nil || info.Mode()&openBit == 0 {
			e.drain(pipe, buffer)
			break
		}
	}
	e.writeAt(e.tail, e.size-int64(len(e.tail)))
	e.tail = nil
	if e.failed {
		_ = e.file.Chmod(0o400 | incompleteBit) // there is no other way to say it
	}
	_ = e.file.Close()               // which frees its lock
	_, _ = io.Copy(io.Discard, pipe) // what background children print from now on
}

// drain takes what is in the pipe now.
func (e *ends) drain(pipe *os.File, buffer []byte) {
	_ = pipe.SetReadDeadline(time.Time{})
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) bool {
		for limit := e.size + maxPipe; e.size < limit; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				break
			}
			_, _ = e.Write(buffer[:n])
		}
		return true
	})
}

// Write never fails: a full disk costs the step its output, and not its life.
func (e *ends) Write(data []byte) (int, error) {
	head := min(int64(len(data)), max(0, e.keep-e.size))
	e.writeAt(data[:head], e.size)
	if int64(len(e.tail)) > e.keep+e.keep/2 {
		e.tail = append(e.tail[:0], e.tail[int64(len(e.tail))-e.keep:]...)
	}
	e.tail = append(e.tail, data[head:]...)
	e.size += int64(len(data))
	return len(data), nil
}

func (e *ends) writeAt(data []byte, offset int64) {
	if len(data) > 0 && !e.failed {
		_, err := e.file.WriteAt(data, offset)
		e.failed = err != nil
	}
}
