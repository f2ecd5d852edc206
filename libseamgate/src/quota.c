#include "channel.h"

#define MAX_WINDOW_BYTES (16 * MIB)

// Growth may use only half of the quota, so that floors can still be had, and only a part of what is free, so that
// latecomers can still grow.
size_t reservation_share(const struct reservation *r) {
	size_t half = r->quota->limit_bytes / 2, others = r->quota->used_bytes - r->held_bytes;
	size_t share = half > others ? (half - others) / 8 : 0;
	return MAX(MIN(share, MAX_WINDOW_BYTES), FLOOR_BYTES);
}

void reservation_resize(struct reservation *r, size_t want_bytes, size_t in_use_bytes) {
	r->size_bytes = MAX((size_t)at_most(want_bytes, reservation_share(r)), FLOOR_BYTES);
	reservation_release(r);
	r->held_bytes = MAX(r->size_bytes, in_use_bytes);
	r->quota->used_bytes += r->held_bytes;
}

void reservation_release(struct reservation *r) {
	r->quota->used_bytes -= r->held_bytes;
	r->held_bytes = 0;
}
