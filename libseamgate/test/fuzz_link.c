// A peer that writes anything in the ring, its positions included.
#include "check.h"
#include "link.h"

static void answer(void *context, const struct frame *frame) {
	CHECK(frame->kind == FRAME_DATA || frame->payload.size <= MAX_CONTROL_BYTES);
	link_send(context, frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	enum { RING = 64 << 10, PREFIX = 8 };
	if (size < PREFIX || size > RING)
		return 0;
	struct pool pool = {0};
	struct link link;
	link_init(&link, &pool, -1, &(struct handshake){0});
	uint8_t *segment = calloc(1, RING_HEADER_BYTES + 2 * RING);
	uint64_t start = load_le(data, 2) & ~7U, tail = start + load_le(data + 2, 2), head = load_le(data + 4, 2);
	link.state = LINK_UP;
	// The incoming ring is the last in the segment, so that a read past its end is seen.
	link.ring = (struct ring){.segment = segment,
	                          .ring_bytes = RING,
	                          .message_bytes = RING / 2 - 8,
	                          .head = start,
	                          .released = start,
	                          .peer_tail = start};
	credit_start(&link.credit, 4 + data[6]);
	for (size_t i = PREFIX; i < size; i++)
		segment[RING_HEADER_BYTES + RING + (start + i - PREFIX) % RING] = data[i];
	memcpy(segment + 512, &tail, 8);
	memcpy(segment + 128, &head, 8);
	link_read(&link, RING, answer, &link);
	link_flush(&link);
	link.ring.segment = NULL;
	link_free(&link);
	pool_free(&pool);
	free(segment);
	return 0;
}
