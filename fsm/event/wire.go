package event

import (
	"encoding/binary"
	"errors"
)

var errDamaged = errors.New("damaged event block")

func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// fields reads numbers and length-prefixed bytes without copying. After a short read it yields zero values.
type fields struct {
	rest    []byte
	damaged bool
}

func (f *fields) number() uint64 {
	value, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.rest, f.damaged = nil, true
		return 0
	}
	f.rest = f.rest[size:]
	return value
}

// length reads a count of things that each take at least one of the remaining bytes.
func (f *fields) length() int {
	length := f.number()
	if length > uint64(len(f.rest)) {
		f.rest, f.damaged = nil, true
		return 0
	}
	return int(length)
}

func (f *fields) bytes() []byte {
	size := f.length()
	field := f.rest[:size:size]
	f.rest = f.rest[size:]
	return field
}
