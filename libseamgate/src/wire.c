#include "link.h"

enum { NUMBERS = 5, FIXED_BYTES = 4 };

static size_t width_of(unsigned code) { return code == 7 ? 8 : code; }

size_t wire_encode_header(uint8_t *to, const struct frame *frame) {
	const uint64_t numbers[NUMBERS] = {frame->path, frame->offset, frame->ack, frame->limit, frame->payload.size};
	size_t size = FIXED_BYTES;
	unsigned codes = 0;
	for (unsigned i = 0; i < NUMBERS; i++) {
		unsigned code = numbers[i] ? (unsigned)MIN((71 - __builtin_clzll(numbers[i])) / 8, 7) : 0;
		store_le(to + size, 8, numbers[i]); // what is too much is written over, or lies behind the header
		size += width_of(code);
		codes |= code << 3 * i;
	}
	to[0] = frame->kind;
	to[1] = frame->flags;
	store_le(to + 2, 2, codes);
	return size;
}

bool wire_decode(struct slice *rest, struct frame *frame) {
	uint8_t head[MAX_FRAME_HEADER_BYTES] = {0};
	if (rest->size < FIXED_BYTES)
		return false;
	memcpy(head, rest->at, MIN(rest->size, sizeof head));
	__asm__ volatile("" : : "r"(head) : "memory"); // or the compiler might read the ring again in place of the copy
	unsigned codes = (unsigned)load_le(head + 2, 2);
	uint64_t numbers[NUMBERS];
	size_t size = FIXED_BYTES;
	for (unsigned i = 0; i < NUMBERS; i++) {
		size_t width = width_of(codes >> 3 * i & 7);
		if (size + width > rest->size)
			return false;
		numbers[i] = load_le(head + size, 8) & (width < 8 ? (UINT64_C(1) << 8 * width) - 1 : UINT64_MAX);
		size += width;
	}
	uint64_t length = numbers[4];
	if (head[0] == 0 || codes >> 15 || length > rest->size - size ||
	    (head[0] != FRAME_DATA && length > MAX_CONTROL_BYTES))
		return false;
	*frame = (struct frame){
	    head[0], head[1], numbers[0], numbers[1], numbers[2], numbers[3], {rest->at + size, (size_t)length}};
	size += (size_t)length;
	*rest = (struct slice){rest->at + size, rest->size - size};
	return true;
}

void credit_start(struct credit *credit, uint16_t peer_window) {
	*credit = (struct credit){.peer_limit = peer_window, .peer_window = peer_window, .told = OWN_WINDOW};
}

static uint16_t rise(const struct credit *credit) { return (uint16_t)(credit->released + OWN_WINDOW - credit->told); }

// The last credit is kept for a message that grants, or both ends could be left with no way to.
bool credit_allows(const struct credit *credit) {
	uint16_t left = (uint16_t)(credit->peer_limit - credit->sent);
	return left > 1 || (left == 1 && rise(credit) > 0);
}

uint16_t credit_spend(struct credit *credit) {
	credit->sent++;
	credit->told = (uint16_t)(credit->released + OWN_WINDOW);
	return credit->told;
}

bool credit_grant_due(const struct credit *credit) { return rise(credit) >= OWN_WINDOW / 2; }

const char *credit_receive(struct credit *credit, uint16_t limit, bool has_frames) {
	uint16_t left = (uint16_t)(credit->told - credit->received), raised = (uint16_t)(limit - credit->peer_limit);
	if (left == 0)
		return "a message beyond the limit";
	if (raised > (uint16_t)(credit->sent + credit->peer_window - credit->peer_limit))
		return "a limit that falls, or exceeds its window";
	if (raised == 0 && left == 1)
		return "a last credit spent without a rise";
	if (raised == 0 && !has_frames)
		return "a message with neither a frame nor a rise";
	credit->received++;
	credit->peer_limit = limit;
	return NULL;
}
