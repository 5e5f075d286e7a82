package fsm

import (
	"fmt"
	"slices"

	"opsmesh/fsm/core"
)

// ChunkSize bounds the body of one command in the log.
const ChunkSize = 512 << 10

const assembleOp = "chunk.assemble"

type chunk struct {
	Upload string `cbor:"Upload"`
	Index  int    `cbor:"Index"`
	Data   []byte `cbor:"Data"`
}

type assembly struct {
	Upload string `cbor:"Upload"`
	Chunks int    `cbor:"Chunks"`
	Op     string `cbor:"Op"`
}

func chunkKey(upload string, index int) string { return fmt.Sprintf("%s/%d", upload, index) }

var stageChunk = define("chunk.stage", func(s *State, c chunk) (None, error) {
	s.chunks.Put(chunkKey(c.Upload, c.Index), &c.Data)
	return None{}, nil
})

// Split turns a large command into bounded ones, of which the last has the effect and the outcome of the whole.
// The upload's name must be unique.
func Split(command Command, upload string) []Command {
	var parts []Command
	for data := range slices.Chunk(command.Body, ChunkSize) {
		parts = append(parts, stageChunk.With(chunk{Upload: upload, Index: len(parts), Data: data}))
	}
	command.Op, command.Body = assembleOp, core.Encode(assembly{Upload: upload, Chunks: len(parts), Op: command.Op})
	return append(parts, command)
}

// ReadAhead reads the body of a command that has been split, so that applying it will keep other commands waiting
// less. It needs no lock, and makes no difference to the outcome. Call forget once the command is over.
func (s *State) ReadAhead(command Command, upload string) (forget func()) {
	s.readAhead.Store(upload, handlers[command.Op](command.Body))
	return func() { s.readAhead.Delete(upload) }
}

// assemble gives the whole command, or in place of its body the function that applies it.
func (s *State) assemble(final Command) (_ Command, apply func(*State) Outcome, err error) {
	a, err := core.Decode[assembly](final.Body)
	if err != nil || handlers[a.Op] == nil {
		return final, nil, fmt.Errorf("chunks hold the unknown command %q", a.Op)
	}
	var parts [][]byte
	for i := range a.Chunks {
		data := s.chunks.Get(chunkKey(a.Upload, i))
		if data == nil {
			err = core.Refuse(core.Unavailable, "the leader changed during the upload")
			continue
		}
		parts = append(parts, *data)
		s.chunks.Delete(chunkKey(a.Upload, i))
	}
	final.Op, final.Body = a.Op, nil
	if read, found := s.readAhead.LoadAndDelete(a.Upload); found {
		return final, read.(func(*State) Outcome), err
	}
	final.Body = slices.Concat(parts...)
	return final, nil, err
}

func (s *State) dropChunks() {
	for key := range s.chunks.Sorted() {
		s.chunks.Delete(key)
	}
}
