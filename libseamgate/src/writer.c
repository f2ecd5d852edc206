#include "record.h"

#define MAX_PIECE_BYTES (64 * KIB)

void writer_init(struct writer *w, void (*written)(struct writer *, struct item *)) {
	*w = (struct writer){.written = written};
	list_init(&w->quick);
	list_init(&w->bulk);
}

void parts_gather(uint8_t *to, const struct iovec *parts, size_t size) {
	for (size_t at = 0; at < size; at += parts++->iov_len) {
		if (parts->iov_len > 0)
			memcpy(to + at, parts->iov_base, parts->iov_len);
	}
}

void item_rewind(struct item *it) {
	it->started = false;
	it->written_bytes = it->part = it->part_offset = 0;
}

static struct node *queue_of(struct writer *w, const struct item *it) {
	return w->ordered || header_long(&it->header) ? &w->bulk : &w->quick;
}

void writer_push(struct writer *w, struct item *it) {
	item_rewind(it);
	list_append(queue_of(w, it), &it->node);
}

struct item *writer_begun(const struct writer *w) {
	struct item *it = FIRST(&w->bulk, struct item, node);
	return it && it->started ? it : NULL;
}

void writer_push_first(struct writer *w, struct node *items) {
	struct node *quick = w->quick.next, *bulk = writer_begun(w) ? w->bulk.next->next : w->bulk.next;
	EACH(it, items, struct item, node) {
		list_remove(&it->node);
		item_rewind(it);
		list_insert_before(queue_of(w, it) == &w->quick ? quick : bulk, &it->node);
	}
}

struct item *writer_pop(struct writer *w) {
	struct item *it = FIRST(list_empty(&w->quick) ? &w->bulk : &w->quick, struct item, node);
	if (it)
		list_remove(&it->node);
	return it;
}

static void write_header(struct conn *c, const struct header *h) {
	uint8_t bytes[HEADER_BYTES];
	header_encode(h, bytes);
	channel_write(&c->channel, bytes, sizeof bytes);
	conn_touch(c);
}

// An old service does not get it.
static void write_metadata(struct conn *c, struct slice metadata) {
	if (metadata.size == 0 || !has_version_2(c))
		return;
	write_header(c, &(struct header){.type = RECORD_METADATA, .length = metadata.size});
	channel_write(&c->channel, metadata.at, metadata.size);
}

void record_write(struct conn *c, const struct header *h, const struct iovec *parts, struct slice metadata) {
	write_metadata(c, metadata);
	write_header(c, h);
	for (size_t at = 0; at < h->length; at += parts++->iov_len)
		channel_write(&c->channel, parts->iov_base, parts->iov_len);
}

void item_abort(struct item *it, struct conn *c) {
	if (!it || !it->started)
		return;
	write_header(c, &(struct header){.type = RECORD_ABORT});
	item_rewind(it);
}

static void write_piece(struct conn *c, struct item *it, size_t room) {
	size_t size =
	    MIN(it->header.length - it->written_bytes, MAX(MIN(room, MAX_PIECE_BYTES), WHOLE_BYTES) - HEADER_BYTES);
	write_header(c, &(struct header){.type = RECORD_PIECE, .length = size});
	it->written_bytes += size;
	while (size > 0) {
		const struct iovec *part = &it->parts[it->part];
		size_t taken = MIN(size, part->iov_len - it->part_offset);
		if (taken > 0)
			channel_write(&c->channel, (const uint8_t *)part->iov_base + it->part_offset, taken);
		size -= taken;
		it->part_offset += taken;
		if (it->part_offset == part->iov_len) {
			it->part++;
			it->part_offset = 0;
		}
	}
}

// Writes a short record or one piece, and reports whether that was all.
static bool advance(struct writer *w, struct conn *c, struct item *it, size_t room) {
	if (!it->started) {
		it->started = true;
		it->start_offset = c->channel.out.written;
		// A call is numbered only now, so that ids rise along the stream.
		if (it->header.type == RECORD_CALL) {
			it->header.id = ++w->last_id;
			it->header.value = it->deadline == NEVER ? 0 : (uint64_t)MAX(it->deadline - c->endpoint->now, 1);
		}
		if (!header_long(&it->header)) {
			record_write(c, &it->header, it->parts, it->metadata);
			return true;
		}
		write_metadata(c, it->metadata);
		write_header(c, &it->header);
	}
	write_piece(c, it, room);
	return it->written_bytes == it->header.length;
}

// The last write may exceed the room by WHOLE_BYTES and metadata, so that any record gets through any window.
void writer_pump(struct writer *w, struct conn *c) {
	while (!writer_idle(w)) {
		size_t room = channel_room(&c->channel);
		if (room == 0) {
			c->channel.out.wanting = true;
			conn_touch(c);
			return;
		}
		bool bulk = list_empty(&w->quick) || (!list_empty(&w->bulk) && w->quick_bytes >= MAX_PIECE_BYTES);
		struct item *it = OWNER(bulk ? w->bulk.next : w->quick.next, struct item, node);
		if (!it->started && w->full && w->full(w))
			return;
		w->quick_bytes = bulk ? 0 : w->quick_bytes + HEADER_BYTES + it->header.length;
		if (advance(w, c, it, room)) {
			list_remove(&it->node);
			it->end_offset = c->channel.out.written;
			w->written(w, it);
		}
	}
}
