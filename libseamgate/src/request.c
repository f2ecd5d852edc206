#include "record.h"

// A reply's size is known only when it is given, so admission cannot bound replies. From the first of these on, no
// further call of the channel begins. What exceeds the second is dropped once the caller has taken nothing for
// STALL_TIME.
#define PAUSE_REPLY_BYTES (128 * MIB)
#define MAX_REPLY_BYTES (256 * MIB)
#define STALL_TIME (5 * SECOND)
#define DROPPED_TEXT                                                                                                   \
	"the handler ran, but its reply was dropped: the caller took nothing for 5s while over 256 MiB of replies "        \
	"waited; keep fewer large calls in flight"

// A sender keeps its messages until it hears that they were handled. It is told after this much, which is far below
// what it may keep.
enum { REPORT_BYTES = 256 << 10, REPORT_MESSAGES = 4096 };
// One sender's messages that follow each other in a batch of events.
enum { MAX_RUN = 64 };

static void charge(struct sg_request *q, size_t cost) {
	struct callee *c = q->callee;
	c->held_bytes += cost - q->cost_bytes;
	c->level->held_bytes += cost - q->cost_bytes;
	q->cost_bytes = cost;
}

void request_free(struct sg_request *q) {
	struct callee *c = q->callee;
	struct pool *pool = q->records->endpoint.pool;
	charge(q, 0);
	callee_call_next(c->level);
	if (c->blocked || c->handlers->leaving != STAYING)
		conn_change(&c->conn);
	list_remove(&q->node);
	list_remove(&q->notice.node);
	pool_put(pool, q->body);
	pool_put(pool, q->metadata);
	pool_put(pool, q->reply_parts);
	q->callee = NULL;
	if (q->lent)
		notice_post(q->records, &q->notice, NOTICE_RELEASED);
	else if (q->begun)
		list_append(&q->records->spent_requests, &q->node);
	else
		pool_put(pool, q);
}

// Frees one that had arrived whole.
void request_retire(struct sg_request *q) {
	struct callee *c = q->callee;
	c->jobs--; // NOLINT(clang-analyzer-core.NullDereference): a request that is free is in no callee's list
	request_free(q);
	callee_free_if_done(c);
}

void records_recycle(struct records *r) {
	struct pool *pool = r->endpoint.pool;
	EACH(q, &r->spent_requests, struct sg_request, node)
		pool_put(pool, q);
	EACH(c, &r->spent_callees, struct callee, node) {
		pool_put(pool, c->metadata);
		pool_put(pool, c->early_cancels);
		pool_put(pool, c);
	}
	list_init(&r->spent_requests);
	list_init(&r->spent_callees);
}

void request_cancel(struct sg_request *q) {
	if (q->begun && !q->finished && !q->cancelled)
		notice_post(q->records, &q->cancel, NOTICE_CANCELLED);
	q->cancelled = true;
}

void backlog_unpark(struct callee *c) {
	EACH(notice, &c->backlog.parked, struct notice, node) {
		list_remove(&notice->node);
		notice_post(c->handlers->records, notice, NOTICE_CALL);
	}
}

void request_written(struct writer *w, struct item *it) {
	struct callee *c = OWNER(w, struct callee, writer);
	struct sg_request *q = OWNER(it, struct sg_request, reply);
	if (q->begun)
		c->results_end = c->conn.channel.out.written;
	c->backlog.bytes -= it->header.length;
	request_retire(q);
	if (c->backlog.bytes < PAUSE_REPLY_BYTES)
		backlog_unpark(c);
}

// The request stays charged until its reply is written, so a caller that does not read its replies stalls only itself.
static void queue_reply(struct sg_request *q, struct header h, const struct iovec *parts) {
	struct callee *c = q->callee;
	list_remove(&q->node);
	list_remove(&q->notice.node);
	q->reply = (struct item){.header = h, .parts = parts};
	q->reply.header.type = RECORD_REPLY;
	q->reply.header.id = q->id;
	c->backlog.bytes += h.length;
	if (c->conn.channel.phase == ENDED) {
		request_written(&c->writer, &q->reply);
		return;
	}
	writer_push(&c->writer, &q->reply);
	writer_pump(&c->writer, &c->conn);
}

// The text is a constant.
static void queue_text(struct sg_request *q, uint8_t status, const char *text) {
	q->reply_text = (struct iovec){(void *)text, strlen(text)};
	queue_reply(q, (struct header){.status = status, .length = q->reply_text.iov_len}, &q->reply_text);
}

void request_refuse(struct sg_request *q, const char *text) { queue_text(q, STATUS_REFUSED, text); }

void backlog_tick(struct callee *c) {
	const struct channel *channel = &c->conn.channel;
	int64_t now = c->conn.endpoint->now;
	if (channel->out.acked != c->backlog.taken_bytes || writer_idle(&c->writer) || channel->phase != FLOWING) {
		c->backlog.taken_bytes = channel->out.acked;
		c->backlog.taken_at = now;
	}
	if (now - c->backlog.taken_at < STALL_TIME || channel_room(channel) > 0)
		return;
	EACH(q, &c->writer.bulk, struct sg_request, reply.node) {
		if (c->backlog.bytes <= MAX_REPLY_BYTES)
			return;
		if (q->reply.started)
			continue;
		list_remove(&q->reply.node);
		c->backlog.bytes -= q->reply.header.length;
		pool_put(c->conn.endpoint->pool, q->reply_parts);
		pool_put(c->conn.endpoint->pool, q->body);
		q->reply_parts = NULL;
		q->body = NULL;
		charge(q, sizeof *q + q->metadata_size);
		queue_text(q, STATUS_DROPPED, DROPPED_TEXT);
	}
}

static bool lies_in_body(const struct sg_request *q, const struct answer_to_call *a) {
	for (size_t i = 0; i < a->count; i++) {
		uintptr_t offset = (uintptr_t)a->parts[i].iov_base - (uintptr_t)q->body;
		if (offset > q->size || a->parts[i].iov_len > q->size - offset)
			return false;
	}
	return true;
}

// Returns parts that last until the reply is written, or NULL if there is no memory.
static const struct iovec *keep_reply(struct sg_request *q, const struct answer_to_call *a) {
	bool own = lies_in_body(q, a), copy = !a->lent && !own;
	size_t count = copy ? 1 : a->count;
	if (!(q->reply_parts = pool_get(q->records->endpoint.pool, count * sizeof *a->parts + (copy ? a->size : 0))))
		return NULL;
	if (copy) {
		q->reply_parts[0] = (struct iovec){q->reply_parts + 1, a->size};
		parts_gather(q->reply_parts[0].iov_base, a->parts, a->size);
	} else {
		memcpy(q->reply_parts, a->parts, count * sizeof *a->parts);
	}
	if (!own)
		charge(q, q->cost_bytes + a->size);
	return q->reply_parts;
}

void mailbox_report(struct callee *c) {
	if (c->mailbox.reported_count == c->mailbox.handled_count)
		return;
	c->mailbox.reported_count = c->mailbox.handled_count;
	c->mailbox.reported_offset = c->mailbox.handled_offset;
	struct header h = {.type = RECORD_HANDLED,
	                   .id = c->mailbox.handled_count,
	                   .value = has_version_2(&c->conn) ? c->mailbox.handled_offset : 0};
	record_write(&c->conn, &h, NULL, (struct slice){0});
	c->results_end = c->conn.channel.out.written;
}

void mailbox_run(struct callee *c) {
	if (callee_stops_messages(c)) {
		list_remove(&c->mailbox.notice.node);
		EACH(q, &c->mailbox.waiting, struct sg_request, node)
			request_retire(q);
	} else if (list_empty(&c->mailbox.run) && !list_empty(&c->mailbox.waiting)) {
		c->mailbox.run_count = 0;
		notice_post(c->handlers->records, &c->mailbox.notice, NOTICE_MESSAGES);
	}
}

// A message counts as handled only when all before it are, since the sender is told a count.
static void mailbox_advance(struct callee *c) {
	EACH(q, &c->mailbox.run, struct sg_request, node) {
		if (!q->finished)
			return;
		c->mailbox.handled_count++;
		c->mailbox.handled_offset = q->end_offset;
		request_retire(q);
	}
	mailbox_run(c);
	if (c->mailbox.orphaned)
		callee_read_orphans(c);
	bool much = c->mailbox.handled_offset - c->mailbox.reported_offset >= REPORT_BYTES ||
	            c->mailbox.handled_count - c->mailbox.reported_count >= REPORT_MESSAGES;
	if (c->mailbox.reported_count < c->mailbox.sync_count || (much && has_version_2(&c->conn)))
		mailbox_report(c);
}

bool request_finish(struct sg_request *q, const struct answer_to_call *a) {
	struct callee *c = q->callee;
	struct header h = {
	    .status = a->status, .length = a->size, .value = has_version_2(&c->conn) ? (uint64_t)a->code : 0};
	// Nobody reads it.
	if (q->one_way || c->conn.channel.phase == ENDED || (q->cancelled && a->status == STATUS_OK))
		h.length = 0;
	const struct iovec *parts = a->parts;
	bool at_once = h.length <= WHOLE_BYTES && writer_idle(&c->writer) && channel_room(&c->conn.channel) > 0;
	if (h.length > 0 && !at_once && !(parts = keep_reply(q, a)))
		return false;
	q->finished = true;
	q->lent = a->lent;
	q->user = a->user;
	c->handlers->running--;
	list_remove(&q->cancel.node);
	if (q->one_way)
		mailbox_advance(c);
	else
		queue_reply(q, h, parts);
	return true;
}

static struct sg_request *next_message(struct callee *c) {
	struct sg_request *q = OWNER(c->mailbox.waiting.next, struct sg_request, node);
	list_remove(&q->node);
	list_append(&c->mailbox.run, &q->node);
	if (++c->mailbox.run_count == MAX_RUN || list_empty(&c->mailbox.waiting))
		list_remove(&c->mailbox.notice.node);
	return q;
}

static struct sg_request *next_call(struct sg_request *q) {
	list_remove(&q->notice.node);
	if (q->cancelled)
		request_refuse(q, "the call was cancelled before it ran");
	else if (q->callee->backlog.bytes >= PAUSE_REPLY_BYTES)
		list_append(&q->callee->backlog.parked, &q->notice.node);
	else
		return q;
	return NULL;
}

struct sg_request *request_next(struct notice *notice) {
	struct sg_request *q = notice->kind == NOTICE_MESSAGES ? next_message(OWNER(notice, struct callee, mailbox.notice))
	                                                       : next_call(OWNER(notice, struct sg_request, notice));
	if (q) {
		q->begun = true;
		q->callee->handlers->running++;
	}
	return q;
}

void records_end_batch(struct records *r) {
	struct notice *notice = FIRST(&r->ready, struct notice, node);
	if (notice && notice->kind == NOTICE_MESSAGES &&
	    !list_empty(&OWNER(notice, struct callee, mailbox.notice)->mailbox.run))
		list_remove(&notice->node);
}
