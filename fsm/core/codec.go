package core

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortBytewiseLexical, Time: cbor.TimeRFC3339Nano}.EncMode())
	decoding = must(cbor.DecOptions{
		UTF8:             cbor.UTF8DecodeInvalid, // a program's output need not be valid text
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
	}.DecMode())
)

// must guards calls that fail only when the program's own types are wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Encode gives the stored form of a record or command. Equal values give equal bytes.
func Encode[T any](value T) []byte { return must(encoding.Marshal(value)) }

// Decode reads what Encode wrote.
func Decode[T any](data []byte) (T, error) {
	var value T
	err := decoding.Unmarshal(data, &value)
	return value, err
}

// JSON gives a value as one line, without HTML escapes. Raw JSON inside it must have been checked on its way in.
func JSON[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	return bytes.TrimSuffix(must(&out, encoder.Encode(value)).Bytes(), []byte("\n"))
}
