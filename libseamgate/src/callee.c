#include "record.h"

// What a service holds of records that are not finished. At a limit the channel is no longer read, so its window closes
// and its sender waits.
#define MAX_SERVICE_BYTES (512 * MIB)
#define MAX_NESTED_BYTES (192 * MIB)
#define MAX_CALL_BYTES (128 * MIB)
#define MAX_MAILBOX_BYTES MIB
#define QUOTA_BYTES (256 * MIB)
enum { MAX_CHANNEL_JOBS = 1024, MESSAGE_LEVEL = SG_MAX_DEPTH + 1 };
// Cancellations that have passed their calls. One more is ignored, and its call runs to its end.
enum { MAX_EARLY_CANCELS = 4096 };

static struct pool *pool_of(const struct callee *c) { return c->conn.endpoint->pool; }

void handlers_init(struct handlers *h, struct records *records) {
	*h = (struct handlers){.records = records};
	list_init(&h->callees);
	for (size_t i = 0; i < COUNT(h->levels); i++) {
		bool nested = i != 0 && i != MESSAGE_LEVEL;
		h->levels[i].quota.limit_bytes = nested ? QUOTA_BYTES / 2 : QUOTA_BYTES;
		h->levels[i].limit_bytes = nested ? MAX_NESTED_BYTES : MAX_SERVICE_BYTES;
		list_init(&h->levels[i].stalled);
	}
}

void callee_call_next(struct level *level) {
	struct callee *c = FIRST(&level->stalled, struct callee, stalled);
	if (c)
		conn_change(&c->conn);
}

static void leave_line(struct callee *c) {
	if (!listed(&c->stalled))
		return;
	list_remove(&c->stalled);
	callee_call_next(c->level);
}

// A channel with no request is always allowed a short one, so that no other channel can shut it out.
static bool has_room(struct callee *c, const struct header *h, size_t cost) {
	struct level *level = c->level;
	if (c->jobs > 0 && (c->jobs >= MAX_CHANNEL_JOBS ||
	                    c->held_bytes + cost > (h->type == RECORD_MESSAGE ? MAX_MAILBOX_BYTES : MAX_CALL_BYTES))) {
		leave_line(c);
		return false;
	}
	bool in_turn = list_empty(&level->stalled) || level->stalled.next == &c->stalled;
	if ((c->jobs > 0 || header_long(h)) && (!in_turn || level->held_bytes + cost > level->limit_bytes)) {
		if (!listed(&c->stalled))
			list_append(&level->stalled, &c->stalled);
		return false;
	}
	leave_line(c);
	return true;
}

// Ids rise, so it also forgets those that can no longer come.
static bool cancelled_early(struct callee *c, uint64_t id) {
	bool found = false;
	for (size_t i = c->early_count; i-- > 0;) {
		found |= c->early_cancels[i] == id;
		if (c->early_cancels[i] <= id)
			c->early_cancels[i] = c->early_cancels[--c->early_count];
	}
	return found;
}

static enum verdict admit_request(struct callee *c, const struct header *h, uint8_t **body) {
	size_t cost = sizeof(struct sg_request) + h->length + c->metadata_size;
	if ((c->blocked = !has_room(c, h, cost)))
		return WAIT;
	struct sg_request *q = pool_get(pool_of(c), sizeof *q);
	if (!q || !(*body = pool_get(pool_of(c), h->length))) {
		pool_put(pool_of(c), q);
		return NO_MEMORY;
	}
	*q = (struct sg_request){.records = c->handlers->records,
	                         .callee = c,
	                         .one_way = h->type == RECORD_MESSAGE,
	                         .id = h->id,
	                         .deadline = NEVER,
	                         .cost_bytes = cost,
	                         .body = *body,
	                         .size = h->length,
	                         .metadata = c->metadata,
	                         .metadata_size = c->metadata_size};
	c->metadata = NULL;
	c->metadata_size = 0;
	c->held_bytes += cost;
	c->level->held_bytes += cost;
	c->arriving[header_long(h)] = q;
	if (q->one_way)
		return TAKE;
	if (h->value)
		q->deadline = c->conn.endpoint->now + (int64_t)at_most(h->value, NEVER / 2);
	q->cancelled = cancelled_early(c, h->id);
	c->last_call = h->id;
	list_append(&c->calls, &q->node);
	return TAKE;
}

static enum verdict admit(struct parser *p, const struct header *h, uint8_t **body) {
	struct callee *c = OWNER(p, struct callee, parser);
	switch (h->type) {
	case RECORD_SYNC: return h->length == 0 && !c->metadata ? TAKE : UNEXPECTED;
	case RECORD_METADATA:
		if (!has_version_2(&c->conn) || h->length > SG_MAX_METADATA_BYTES || c->metadata)
			return UNEXPECTED;
		if (!(*body = c->metadata = pool_get(pool_of(c), h->length)))
			return NO_MEMORY;
		c->metadata_size = h->length;
		return TAKE;
	case RECORD_CALL:
		return h->id > c->last_call && c->conn.channel.phase != ENDED ? admit_request(c, h, body) : UNEXPECTED;
	case RECORD_MESSAGE: return admit_request(c, h, body);
	default: return UNEXPECTED;
	}
}

static void complete(struct parser *p, const struct header *h) {
	struct callee *c = OWNER(p, struct callee, parser);
	if (h->type == RECORD_METADATA)
		return;
	if (h->type == RECORD_SYNC) {
		c->mailbox.sync_count = c->mailbox.arrived_count;
		mailbox_report(c);
		return;
	}
	struct sg_request *q = c->arriving[header_long(h)];
	c->arriving[header_long(h)] = NULL;
	c->jobs++;
	// A service that leaves reads on only for a sender that knows no mark.
	if (c->handlers->leaving != STAYING) {
		if (q->one_way)
			request_retire(q);
		else
			request_refuse(q, CLOSING_TEXT);
	} else if (q->one_way) {
		q->end_offset = p->offset;
		c->mailbox.arrived_count++;
		list_append(&c->mailbox.waiting, &q->node);
		mailbox_run(c);
	} else {
		notice_post(q->records, &q->notice, NOTICE_CALL);
	}
}

static void withdrawn(struct parser *p) {
	struct callee *c = OWNER(p, struct callee, parser);
	struct sg_request *q = c->arriving[1];
	c->arriving[1] = NULL;
	request_free(q);
}

// Drops what has arrived in part, and all that follows.
void callee_stop_reading(struct callee *c) {
	c->deaf = true;
	c->blocked = false;
	leave_line(c);
	for (size_t i = 0; i < COUNT(c->arriving); i++) {
		struct sg_request *q = c->arriving[i];
		c->arriving[i] = NULL;
		if (!q)
			continue;
		if (q->one_way || c->conn.channel.phase == ENDED) {
			request_free(q);
			continue;
		}
		c->jobs++;
		list_remove(&q->node);
		list_append(&c->unbegun, &q->node);
	}
}

static size_t take(struct conn *conn, struct slice bytes) {
	static const struct consumer consumer = {admit, complete, withdrawn};
	struct callee *c = OWNER(conn, struct callee, conn);
	if (c->deaf)
		return bytes.size;
	size_t used = parser_feed(&c->parser, bytes, &consumer);
	if (!c->parser.error[0])
		return used;
	conn_end(conn, END_ABORTED, c->parser.error);
	callee_stop_reading(c);
	return bytes.size;
}

static void note(struct conn *conn, struct slice payload) {
	struct callee *c = OWNER(conn, struct callee, conn);
	if (payload.size != 8)
		return;
	uint64_t id = load_le(payload.at, 8);
	if (id <= c->last_call) {
		EACH(q, &c->calls, struct sg_request, node) {
			if (q->id == id)
				request_cancel(q);
		}
		return;
	}
	if (!c->early_cancels)
		c->early_cancels = pool_get(pool_of(c), MAX_EARLY_CANCELS * sizeof id);
	if (c->early_cancels && c->early_count < MAX_EARLY_CANCELS)
		c->early_cancels[c->early_count++] = id;
}

static void read_on(struct callee *c) {
	if (c->blocked)
		take(&c->conn, slice_of(""));
	if (!c->blocked)
		conn_reoffer(&c->conn);
}

static void changed(struct conn *conn) {
	struct callee *c = OWNER(conn, struct callee, conn);
	writer_pump(&c->writer, conn);
	read_on(c);
	if (c->handlers->leaving != STAYING)
		callee_depart(c);
}

// The report tells a sender that does not flush which of its messages a later loss of the channel leaves in doubt.
static bool tick(struct conn *conn) {
	struct callee *c = OWNER(conn, struct callee, conn);
	if (channel_room(&conn->channel) > 0)
		mailbox_report(c);
	backlog_tick(c);
	return !list_empty(&c->calls) || c->arriving[0] || c->arriving[1] || c->blocked;
}

void callee_free_if_done(struct callee *c) {
	if (!c->released || c->jobs > 0)
		return;
	list_remove(&c->node);
	list_append(&c->handlers->records->spent_callees, &c->node);
}

// Goes on with the messages that arrived from a sender that has gone since, and frees the channel when there are no
// more.
void callee_read_orphans(struct callee *c) {
	if (c->mailbox.orphaned && c->handlers->leaving == STAYING) {
		read_on(c);
		leave_line(c);
		if (c->blocked && !(list_empty(&c->mailbox.waiting) && list_empty(&c->mailbox.run)))
			return;
	}
	c->mailbox.orphaned = false;
	callee_stop_reading(c);
	channel_release(&c->conn.channel);
	c->released = true;
	callee_free_if_done(c);
}

// The mailbox is left to be handled: those messages have arrived.
static void ended(struct conn *conn) {
	struct callee *c = OWNER(conn, struct callee, conn);
	callee_note_doubt(c);
	for (struct item *it; (it = writer_pop(&c->writer));)
		request_written(&c->writer, it);
	EACH(q, &c->unbegun, struct sg_request, node)
		request_retire(q);
	EACH(q, &c->calls, struct sg_request, node)
		request_cancel(q);
	backlog_unpark(c);
	c->mailbox.orphaned = conn->channel.ending.gone && c->last_call == 0;
	callee_read_orphans(c);
}

struct conn *handlers_accept(struct handlers *h, struct terms *terms, bool caller_proved, char why[NOTICE_TEXT_BYTES]) {
	static const struct owner owner = {take, note, changed, ended, tick};
	struct endpoint *e = &h->records->endpoint;
	uint64_t version = MIN(terms->record_max, MAX_RECORD_VERSION);
	if (terms->depth > SG_MAX_DEPTH) {
		text_copy(why, NOTICE_TEXT_BYTES, TOO_DEEP_TEXT);
		return NULL;
	}
	if (version < MAX(terms->record_min, MIN_RECORD_VERSION)) {
		text_format(why, NOTICE_TEXT_BYTES,
		            "the caller speaks record versions %llu-%llu, the service %d-%d: upgrade the older library",
		            (unsigned long long)terms->record_min, (unsigned long long)terms->record_max, MIN_RECORD_VERSION,
		            MAX_RECORD_VERSION);
		return NULL;
	}
	terms->record_min = terms->record_max = version;
	struct callee *c = pool_get(e->pool, sizeof *c);
	text_copy(why, NOTICE_TEXT_BYTES, "the service is out of memory");
	if (!c)
		return NULL;
	*c = (struct callee){.handlers = h, .level = &h->levels[terms->one_way ? MESSAGE_LEVEL : terms->depth]};
	if (!conn_init(&c->conn, e, terms, false, &c->level->quota, &owner, why)) {
		pool_put(e->pool, c);
		return NULL;
	}
	if (caller_proved)
		COPY(c->caller, terms->caller);
	if (c->caller[0] && !id_zero(terms->opener))
		id_text(terms->opener, c->instance);
	writer_init(&c->writer, request_written);
	list_init(&c->calls);
	list_init(&c->unbegun);
	list_init(&c->backlog.parked);
	list_init(&c->mailbox.waiting);
	list_init(&c->mailbox.run);
	list_append(&h->callees, &c->node);
	return &c->conn;
}
