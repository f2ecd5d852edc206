// Package tagged reads and writes lists of fields that an older reader can
// skip. A field is a tag and a length, both unsigned LEB128, then that many
// bytes. A number is a field whose bytes are one unsigned LEB128.
//
// It imports only ident.
package tagged

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/seamgate/seamgate/internal/ident"
)

// Tag says what a field means, within one kind of list.
type Tag uint64

// Bytes appends a field to list.
func Bytes(list []byte, tag Tag, value []byte) []byte {
	list = binary.AppendUvarint(list, uint64(tag))
	list = binary.AppendUvarint(list, uint64(len(value)))
	return append(list, value...)
}

// String appends a text field, or nothing if value is empty.
func String(list []byte, tag Tag, value string) []byte {
	if value == "" {
		return list
	}
	return Bytes(list, tag, []byte(value))
}

// Uint appends a number, or nothing if value is zero.
func Uint(list []byte, tag Tag, value uint64) []byte {
	if value == 0 {
		return list
	}
	var scratch [binary.MaxVarintLen64]byte
	return Bytes(list, tag, binary.AppendUvarint(scratch[:0], value))
}

// Flag appends the number 1, or nothing if set is false.
func Flag(list []byte, tag Tag, set bool) []byte {
	if !set {
		return list
	}
	return Uint(list, tag, 1)
}

// ID appends an id, or nothing if value is unset.
func ID(list []byte, tag Tag, value ident.ID) []byte {
	if value.IsZero() {
		return list
	}
	return Bytes(list, tag, value[:])
}

var errTruncated = errors.New("a tagged field is cut short")

// Reader walks a list. After the first malformed field Next returns false and
// Err says why.
type Reader struct {
	rest  []byte
	tag   Tag
	value []byte
	err   error
}

// NewReader returns a Reader that stands before the first field of list.
func NewReader(list []byte) *Reader { return &Reader{rest: list} }

// Next moves to the next field and reports whether there is one.
func (r *Reader) Next() bool {
	if r.err != nil || len(r.rest) == 0 {
		return false
	}
	tag, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.err = errTruncated
		return false
	}
	size, m := binary.Uvarint(r.rest[n:])
	if m <= 0 || size > uint64(len(r.rest)-n-m) {
		r.err = errTruncated
		return false
	}
	body := r.rest[n+m:]
	r.tag, r.value, r.rest = Tag(tag), body[:size:size], body[size:]
	return true
}

// Err returns the first fault in the list so far.
func (r *Reader) Err() error { return r.err }

// Tag returns the tag of the current field.
func (r *Reader) Tag() Tag { return r.tag }

// Bytes returns the current field's value, which is part of the list.
func (r *Reader) Bytes() []byte { return r.value }

// Text returns the current field as text that is safe to print: whatever a
// terminal could take for a command is replaced.
func (r *Reader) Text() string { return Printable(string(r.value)) }

// Uint returns the current field as a number.
func (r *Reader) Uint() uint64 {
	value, n := binary.Uvarint(r.value)
	if n <= 0 || n != len(r.value) {
		r.err = fmt.Errorf("field %d is not a number", r.tag)
		return 0
	}
	return value
}

// Flag returns the current field as a flag.
func (r *Reader) Flag() bool { return r.Uint() != 0 }

// ID returns the current field as an id.
func (r *Reader) ID() ident.ID {
	if len(r.value) != len(ident.ID{}) {
		r.err = fmt.Errorf("field %d is not an id", r.tag)
		return ident.ID{}
	}
	return ident.ID(r.value)
}

// Printable replaces each control character and invalid byte in text.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
