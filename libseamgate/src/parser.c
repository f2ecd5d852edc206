#include "record.h"

#include <inttypes.h>

void header_encode(const struct header *h, uint8_t to[HEADER_BYTES]) {
	store_le(to, 8, h->type | (uint64_t)h->status << 8 | (uint64_t)h->length << 32);
	store_le(to + 8, 8, h->id);
	store_le(to + 16, 8, h->value);
}

static enum verdict begin(struct parser *p, const struct header *h, const struct consumer *consumer) {
	struct partial *pieces = &p->pieces;
	if (h->type == RECORD_PIECE) {
		if (!pieces->active || h->length > pieces->header.length - pieces->filled)
			return UNEXPECTED;
		p->into = pieces;
		p->left_bytes = h->length;
		return TAKE;
	}
	if (h->type == RECORD_ABORT) {
		if (!pieces->active || h->length > 0)
			return UNEXPECTED;
		consumer->abort(p);
		*pieces = (struct partial){0};
		return TAKE;
	}
	if (h->length > SG_MAX_MESSAGE_BYTES || (header_long(h) && pieces->active))
		return UNEXPECTED;
	uint8_t *body = NULL;
	enum verdict verdict = consumer->admit(p, h, &body);
	if (verdict != TAKE)
		return verdict;
	if (header_long(h)) {
		*pieces = (struct partial){*h, body, 0, true};
	} else {
		p->whole = (struct partial){*h, body, 0, true};
		p->into = &p->whole;
		p->left_bytes = h->length;
	}
	return TAKE;
}

static bool take_header(struct parser *p, const struct consumer *consumer) {
	struct header h = {p->head[0], p->head[1], (size_t)load_le(p->head + 4, 4), load_le(p->head + 8, 8),
	                   load_le(p->head + 16, 8)};
	enum verdict verdict = begin(p, &h, consumer);
	if (verdict == TAKE)
		p->head_filled = 0;
	else if (verdict == UNEXPECTED)
		FORMAT(p->error, "unexpected record of type %d, id %" PRIu64 " and %zu bytes", h.type, h.id, h.length);
	else if (verdict == NO_MEMORY)
		FORMAT(p->error, "out of memory for a record of %zu bytes", h.length);
	return verdict == TAKE;
}

size_t parser_feed(struct parser *p, struct slice bytes, const struct consumer *consumer) {
	size_t used = 0;
	while (!p->error[0]) {
		struct partial *r = p->into;
		size_t wanted = r ? p->left_bytes : HEADER_BYTES - p->head_filled, size = MIN(wanted, bytes.size - used);
		if (size > 0 && (!r || r->body))
			memcpy(r ? r->body + r->filled : p->head + p->head_filled, bytes.at + used, size);
		used += size;
		p->offset += size;
		if (!r) {
			p->head_filled += size;
			if (size < wanted || !take_header(p, consumer))
				break;
			continue;
		}
		r->filled += size;
		p->left_bytes -= size;
		if (size < wanted)
			break;
		p->into = NULL;
		if (r->filled == r->header.length) {
			struct header done = r->header;
			r->active = false;
			consumer->complete(p, &done);
		}
	}
	return used;
}

void parser_discard(struct parser *p, uint64_t id) {
	if (p->whole.header.id == id)
		p->whole.body = NULL;
	if (p->pieces.header.id == id)
		p->pieces.body = NULL;
}
