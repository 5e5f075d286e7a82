package core

import (
	"errors"
	"fmt"
)

// Code classifies a refusal.
type Code string

// The classes of refusal.
const (
	Invalid         Code = "invalid"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	Conflict        Code = "conflict"
	Gone            Code = "gone"
	TooLarge        Code = "too_large"
	Unavailable     Code = "unavailable"
)

// Refusal is an answer of "no" that can cross the network.
type Refusal struct {
	Code    Code   `cbor:"Code"`
	Message string `cbor:"Message"`
}

func (r *Refusal) Error() string { return r.Message }

// Refuse makes a Refusal.
func Refuse(code Code, format string, args ...any) error {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsRefusal classifies an error, giving one that is not a Refusal the fallback code.
func AsRefusal(err error, fallback Code) *Refusal {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		fallback = refusal.Code
	}
	return &Refusal{Code: fallback, Message: err.Error()}
}

// Refused reports whether err is a Refusal with the given code.
func Refused(err error, code Code) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code
}
