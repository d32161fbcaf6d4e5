package topology

import (
	"errors"
	"fmt"
)

// ErrUnavailable marks an error that says why this host cannot give a placement.
var ErrUnavailable = errors.New("placement unavailable")

type unavailable string

// Unavailablef returns an [ErrUnavailable] that reads as the reason alone.
func Unavailablef(format string, args ...any) error { return unavailable(fmt.Sprintf(format, args...)) }

func (u unavailable) Error() string      { return string(u) }
func (unavailable) Is(target error) bool { return target == ErrUnavailable }
