package handover

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/tagged"
)

// NoFD stands where a record has no descriptor.
const NoFD = -1

// record is anything that is written as a list of tagged fields. Its one method
// names each field to a codec, so writing and reading cannot drift apart.
type record interface {
	fields(c *codec)
}

// codec appends fields to list, or, if it has a reader, fills in the one field
// at which that stands.
type codec struct {
	list   []byte
	spare  [][]byte // for the lists of nested records
	reader *tagged.Reader
	// fds are the message's descriptors. One that a field has claimed is NoFD.
	fds []int
	err error
}

func (c *codec) writing() bool          { return c.reader == nil }
func (c *codec) at(tag tagged.Tag) bool { return c.reader.Tag() == tag }

func (c *codec) read(list []byte, r record) {
	outer := c.reader
	for c.reader = tagged.NewReader(list); c.err == nil && c.reader.Next(); {
		r.fields(c)
	}
	c.err = errors.Join(c.err, c.reader.Err())
	c.reader = outer
}

func (c *codec) uint(tag tagged.Tag, value *uint64) {
	if c.writing() {
		c.list = tagged.Uint(c.list, tag, *value)
	} else if c.at(tag) {
		*value = c.reader.Uint()
	}
}

func (c *codec) int(tag tagged.Tag, value *int) {
	number := uint64(*value)
	if c.uint(tag, &number); !c.writing() {
		*value = int(min(number, math.MaxInt32))
	}
}

func (c *codec) bool(tag tagged.Tag, value *bool) {
	if !c.writing() && c.at(tag) {
		*value = c.reader.Uint() != 0
	} else if c.writing() && *value {
		c.list = tagged.Uint(c.list, tag, 1)
	}
}

func (c *codec) millis(tag tagged.Tag, value *time.Duration) {
	const maxMillis = 1 << 42 // over a century, and far from overflow in any sum
	number := uint64(max(value.Milliseconds(), 0))
	if c.uint(tag, &number); !c.writing() {
		*value = time.Duration(min(number, maxMillis)) * time.Millisecond
	}
}

// time is written as milliseconds since 1970, and the zero time not at all.
func (c *codec) time(tag tagged.Tag, value *time.Time) {
	if c.writing() {
		c.list = tagged.Uint(c.list, tag, uint64(max(value.UnixMilli(), 0)))
	} else if c.at(tag) {
		var since time.Duration
		c.millis(tag, &since)
		*value = time.UnixMilli(since.Milliseconds())
	}
}

func (c *codec) string(tag tagged.Tag, value *string) {
	if c.writing() {
		c.list = tagged.String(c.list, tag, *value)
	} else if c.at(tag) {
		*value = string(c.reader.Bytes())
	}
}

func (c *codec) strings(tag tagged.Tag, values *[]string) {
	if c.writing() {
		for _, value := range *values {
			c.list = tagged.Bytes(c.list, tag, []byte(value))
		}
	} else if c.at(tag) {
		*values = append(*values, string(c.reader.Bytes()))
	}
}

func (c *codec) bytes(tag tagged.Tag, value *[]byte) {
	if !c.writing() && c.at(tag) && len(c.reader.Bytes()) > 0 {
		*value = c.reader.Bytes()
	} else if c.writing() && len(*value) > 0 {
		c.list = tagged.Bytes(c.list, tag, *value)
	}
}

func (c *codec) id(tag tagged.Tag, value *ident.ID) {
	if c.writing() {
		c.list = tagged.ID(c.list, tag, *value)
	} else if c.at(tag) {
		*value = c.reader.ID()
	}
}

func (c *codec) terms(tag tagged.Tag, value *channel.Terms) {
	if c.writing() {
		c.list = tagged.Bytes(c.list, tag, value.Append(nil))
	} else if c.at(tag) {
		*value, c.err = channel.ParseTerms(c.reader.Bytes())
	}
}

// descriptor is written as its place among the message's, counted from 1.
func (c *codec) descriptor(tag tagged.Tag, value *Descriptor) {
	switch {
	case c.writing() && value.Valid():
		c.fds = append(c.fds, value.FD())
		c.list = tagged.Uint(c.list, tag, uint64(len(c.fds)))
	case !c.writing() && c.at(tag):
		i := c.reader.Uint() - 1
		if i >= uint64(len(c.fds)) || c.fds[i] == NoFD || value.Valid() {
			c.err = fmt.Errorf("field %d names a descriptor that did not come with it", tag)
			return
		}
		*value, c.fds[i] = Describe(c.fds[i]), NoFD
	}
}

func (c *codec) nested(tag tagged.Tag, r record) {
	if c.writing() {
		outer := c.list
		c.list = nil
		if last := len(c.spare) - 1; last >= 0 {
			c.list, c.spare = c.spare[last], c.spare[:last]
		}
		r.fields(c)
		inner := c.list
		c.list = tagged.Bytes(outer, tag, inner)
		c.spare = append(c.spare, inner[:0])
	} else if c.at(tag) {
		c.read(c.reader.Bytes(), r)
	}
}

// each is a field that is repeated for every element.
func each[T any, P interface {
	*T
	record
}](c *codec, tag tagged.Tag, values *[]T) {
	if c.writing() {
		for i := range *values {
			c.nested(tag, P(&(*values)[i]))
		}
	} else if c.at(tag) {
		if *values == nil {
			*values = make([]T, 0, len(c.fds)) // where there are many, each has a descriptor
		}
		*values = append(*values, *new(T))
		c.nested(tag, P(&(*values)[len(*values)-1]))
	}
}
