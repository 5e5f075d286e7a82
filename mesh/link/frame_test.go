package link

import (
	"encoding/binary"
	"net"
	"testing"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/fsm/task"
)

// The leader passes on what it has read, so whatever it accepts must survive being written and read again.
func FuzzFrames(f *testing.F) {
	for _, frame := range []up{
		{Hello: &hello{Format: Format, Tasks: []string{"t1"}}},
		{Letters: []fsm.Letter{{Report: task.Report{Task: "t1", Result: &task.Result{Return: []byte("{")}}}, {Event: &fsm.NodeEvent{}}}},
	} {
		encoded := core.Encode(frame)
		f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
	}
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Add([]byte("\x00\x00\x00\x0e\xa1\x67Letters\x9a\x7f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		node, leader := net.Pipe()
		defer leader.Close()
		go func() {
			_, _ = node.Write(sent)
			_ = node.Close()
		}()
		for w := newWire[up, down](leader, 1<<10); ; {
			frame, err := w.receive()
			if err != nil {
				return
			}
			if _, err := core.Decode[fsm.Mail](core.Encode(fsm.Mail{Letters: frame.Letters})); err != nil {
				t.Fatal(err)
			}
		}
	})
}
