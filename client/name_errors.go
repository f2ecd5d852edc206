package client

import (
	"errors"
	"fmt"
)

// Why a name cannot be had, or has been given up.
var (
	// ErrNameTaken says that another instance on the node holds the name.
	ErrNameTaken = errors.New("the name is taken")
	// ErrReplaced says that the name has gone to another instance: one that came
	// with Replace, or that took it after the run directory was wiped.
	ErrReplaced = errors.New("another instance has taken the name over")
	// ErrShutdown says that Shutdown has given the name up.
	ErrShutdown = errors.New("the service has been shut down")
)

// takenError matches ErrNameTaken. Its text says by whom, and what to do.
type takenError string

func (e takenError) Error() string { return string(e) }
func (takenError) Unwrap() error   { return ErrNameTaken }

// takenByLock is for a holder that a lock shows. The kernel does not name its process.
func takenByLock(name, node string) error {
	return takenError(fmt.Sprintf("service %s on node %s is taken by another client: stop it, or choose another name; `seamgate status` shows its process", name, node))
}

// counted returns "1 stream" or "2 streams".
func counted(count int, thing string) string {
	if count == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", count, thing)
}
