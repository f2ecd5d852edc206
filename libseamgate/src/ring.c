#include "link.h"

#include <stdatomic.h>

enum { DIRECTION_BYTES = 512, TAIL = 0, HEAD = 128, READER_ASLEEP = 256, WRITER_ASLEEP = 384, PREFIX_BYTES = 8 };
#define WRAP_MARK UINT32_MAX

static _Atomic uint64_t *position(const struct ring *ring, size_t direction, size_t word) {
	return (_Atomic uint64_t *)(void *)(ring->segment + DIRECTION_BYTES * direction + word);
}

static _Atomic uint32_t *flag(const struct ring *ring, size_t direction, size_t word) {
	return (_Atomic uint32_t *)(void *)(ring->segment + DIRECTION_BYTES * direction + word);
}

static uint8_t *record_at(const struct ring *ring, size_t direction, uint64_t at) {
	return ring->segment + RING_HEADER_BYTES + ring->ring_bytes * direction + (at & (ring->ring_bytes - 1));
}

static _Atomic uint32_t *length_at(const struct ring *ring, size_t direction, uint64_t at) {
	return (_Atomic uint32_t *)(void *)record_at(ring, direction, at);
}

static size_t bytes_to_end(const struct ring *ring, uint64_t at) {
	return ring->ring_bytes - (size_t)(at & (ring->ring_bytes - 1));
}

static size_t record_bytes(size_t size) { return PREFIX_BYTES + ((size + 7) & ~(size_t)7); }

static size_t free_bytes(const struct ring *ring) { return ring->ring_bytes - (size_t)(ring->tail - ring->peer_head); }

static bool take_flag(_Atomic uint32_t *asleep) { return atomic_load(asleep) && atomic_exchange(asleep, 0); }

uint8_t *ring_reserve(struct ring *ring, size_t least, size_t *capacity) {
	// The peer's cache line is left alone while the last look is good enough.
	if (free_bytes(ring) < 2 * record_bytes(ring->message_bytes)) {
		uint64_t head = atomic_load(position(ring, ring->out, HEAD));
		if (head % 8 || head - ring->peer_head > ring->published - ring->peer_head) {
			ring->corrupt = true;
			return NULL;
		}
		ring->peer_head = head;
	}
	size_t needed = record_bytes(least), room = free_bytes(ring), to_end = bytes_to_end(ring, ring->tail);
	ring->skipped = to_end < needed ? to_end : 0;
	if (room < ring->skipped + needed)
		return NULL;
	room = ring->skipped ? room - to_end : MIN(room, to_end);
	*capacity = MIN(room - PREFIX_BYTES, ring->message_bytes);
	return record_at(ring, ring->out, ring->tail + ring->skipped) + PREFIX_BYTES;
}

void ring_commit(struct ring *ring, size_t size) {
	if (ring->skipped)
		atomic_store_explicit(length_at(ring, ring->out, ring->tail), WRAP_MARK, memory_order_relaxed);
	ring->tail += ring->skipped;
	atomic_store_explicit(length_at(ring, ring->out, ring->tail), (uint32_t)size, memory_order_relaxed);
	ring->tail += record_bytes(size);
}

bool ring_publish(struct ring *ring) {
	if (ring->published == ring->tail)
		return false;
	ring->published = ring->tail;
	atomic_store(position(ring, ring->out, TAIL), ring->tail);
	return take_flag(flag(ring, ring->out, READER_ASLEEP));
}

bool ring_next(struct ring *ring, struct slice *message) {
	size_t in = !ring->out;
	if (ring->head == ring->peer_tail) {
		uint64_t tail = atomic_load(position(ring, in, TAIL));
		if (tail == ring->head)
			return false;
		if (tail % 8 || tail - ring->head > ring->ring_bytes - (ring->head - ring->released)) {
			ring->corrupt = true;
			return false;
		}
		ring->peer_tail = tail;
	}
	uint64_t at = ring->head;
	uint32_t length = atomic_load_explicit(length_at(ring, in, at), memory_order_relaxed);
	if (length == WRAP_MARK) {
		at += bytes_to_end(ring, at);
		length = atomic_load_explicit(length_at(ring, in, at), memory_order_relaxed);
	}
	if (length == 0 || length > ring->message_bytes || record_bytes(length) > bytes_to_end(ring, at) ||
	    at - ring->head + record_bytes(length) > ring->peer_tail - ring->head) {
		ring->corrupt = true;
		return false;
	}
	*message = (struct slice){record_at(ring, in, at) + PREFIX_BYTES, length};
	ring->head = at + record_bytes(length);
	return true;
}

bool ring_release(struct ring *ring) {
	if (ring->released == ring->head)
		return false;
	ring->released = ring->head;
	atomic_store(position(ring, !ring->out, HEAD), ring->head);
	return take_flag(flag(ring, !ring->out, WRITER_ASLEEP));
}

bool ring_arm(struct ring *ring, bool for_room) {
	atomic_store(flag(ring, !ring->out, READER_ASLEEP), 1);
	if (for_room) {
		atomic_store(flag(ring, ring->out, WRITER_ASLEEP), 1);
		if (atomic_load(position(ring, ring->out, HEAD)) != ring->peer_head)
			return true;
	}
	return atomic_load(position(ring, !ring->out, TAIL)) != ring->head;
}

void ring_disarm(struct ring *ring) {
	take_flag(flag(ring, !ring->out, READER_ASLEEP));
	take_flag(flag(ring, ring->out, WRITER_ASLEEP));
}
