package client

import (
	"context"
	"fmt"
	"iter"

	"github.com/seamgate/seamgate/internal/record"
	"github.com/seamgate/seamgate/internal/tagged"
)

// MaxMetadataBytes bounds a context's metadata: its keys and values, and up to
// six bytes more for each pair.
const MaxMetadataBytes = record.MaxMetadataBytes

const (
	tagKey   tagged.Tag = 1
	tagValue tagged.Tag = 2
)

// WithMetadata returns a context whose calls and messages carry value under key,
// such as a trace id. It replaces an earlier value, and an empty one removes the
// key. A handler's context has its caller's metadata, so its own calls pass that on.
//
// A service of release 0.1.0 does not get metadata. Past MaxMetadataBytes, calls
// and messages fail with ErrTooLarge.
func WithMetadata(ctx context.Context, key, value string) context.Context {
	s := *scopeOf(ctx)
	var list []byte
	for k, v := range pairs(s.metadata) {
		if k != key {
			list = tagged.String(tagged.String(list, tagKey, k), tagValue, v)
		}
	}
	if value != "" {
		list = tagged.String(tagged.String(list, tagKey, key), tagValue, value)
	}
	if s.metadata, s.err = list, nil; len(list) > MaxMetadataBytes {
		s.err = fmt.Errorf("%w: its metadata has %d bytes and the limit is %d; put large values in the message", ErrTooLarge, len(list), MaxMetadataBytes)
	}
	return context.WithValue(ctx, scopeKey{}, &s)
}

// MetadataOf returns a copy of ctx's metadata, or nil if it has none.
func MetadataOf(ctx context.Context) map[string]string {
	var all map[string]string
	for key, value := range pairs(scopeOf(ctx).metadata) {
		if all == nil {
			all = make(map[string]string)
		}
		all[key] = value
	}
	return all
}

// pairs yields what it can read. A key that is absent is the empty one.
func pairs(list []byte) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		key := ""
		for r := tagged.NewReader(list); r.Next(); {
			switch r.Tag() {
			case tagKey:
				key = string(r.Bytes())
			case tagValue:
				if !yield(key, string(r.Bytes())) {
					return
				}
				key = ""
			}
		}
	}
}
