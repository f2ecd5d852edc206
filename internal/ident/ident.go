// Package ident holds the identities that every layer shares: random ids, and
// the rule for names. It imports no other package of this module.
package ident

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
)

// ID is a random identity: of a boot, an endpoint instance or a channel, or a
// resume token. IDs have no order.
type ID [16]byte

// New returns an ID that nobody can guess.
func New() ID {
	var id ID
	_, _ = rand.Read(id[:]) // documented never to fail
	return id
}

// Parse is the inverse of String.
func Parse(text string) (ID, error) {
	var id ID
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(id) {
		return id, fmt.Errorf("%q is not an id of %d hexadecimal digits", text, 2*len(id))
	}
	return ID(raw), nil
}

// String returns the ID in hexadecimal.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Short returns enough of the ID to tell it from others in a message.
func (id ID) Short() string { return hex.EncodeToString(id[:4]) }

// IsZero reports whether the ID is unset.
func (id ID) IsZero() bool { return id == ID{} }

// MaxNameBytes bounds the name of a node, a cluster or a service.
const MaxNameBytes = 128

// CheckName says what is wrong with the name of a node, cluster or service;
// what is the word for it in the error. Names that pass are safe to print.
func CheckName(what, name string) error {
	if name == "" {
		return fmt.Errorf("the %s name is empty", what)
	}
	if len(name) > MaxNameBytes {
		return fmt.Errorf("the %s name has %d bytes: use at most %d", what, len(name), MaxNameBytes)
	}
	for _, r := range name {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		if !alphanumeric && r != '-' && r != '_' && r != '.' {
			return fmt.Errorf("the %s name %q holds %q: use letters, digits, '-', '_' and '.'", what, name, r)
		}
	}
	return nil
}
