#include "record.h"

// From here on, no further message is taken to wait as a copy.
#define MAX_COPIED_BYTES MIB
// What a channel keeps of messages that have not been handled. At either limit no further one begins.
#define MAX_RETAINED_BYTES (32 * MIB)
enum { MAX_RETAINED_MESSAGES = 64 << 10 };

static struct sender *sender_of(struct lane *l) { return OWNER(l, struct sender, lane); }

// Only the current channel can have messages in flight.
static uint64_t unhandled(const struct sender *s) {
	const struct leg *g = s->lane.current;
	return g ? g->written_count - g->handled_count : 0;
}

// The limits need a message in flight, since only the news of one frees anything.
static bool full(struct writer *w) {
	const struct leg *g = OWNER(w, struct lane, writer)->current;
	const struct outgoing *out = &g->conn.channel.out;
	return g->moving ||
	       (leg_in_flight(g) && out->retaining &&
	        (g->written_count - g->handled_count >= MAX_RETAINED_MESSAGES || out->kept.size >= MAX_RETAINED_BYTES));
}

static size_t copy_cost(const struct work *w) { return sizeof *w + w->item.header.length + w->item.metadata.size; }

static struct work *copy_message(struct sender *s, const struct submission *message) {
	struct work *w = work_new(&s->lane, RECORD_MESSAGE, message, true);
	if (w)
		s->copied_bytes += copy_cost(w);
	return w;
}

static void free_message(struct sender *s, struct work *w) {
	s->copied_bytes -= copy_cost(w);
	work_free(w);
	if (s->refused && s->copied_bytes <= MAX_COPIED_BYTES / 2) {
		s->refused = false;
		notice_post(s->lane.to->records, &s->writable, NOTICE_WRITABLE);
	}
}

static void count_written(struct sender *s) {
	s->lane.current->written_count++;
	s->taken_count++;
}

// Counts the messages that a flush can report as handled.
static uint64_t handled_up_to(const struct sender *s, uint64_t count) {
	return MAX(MIN(s->known_count, count), s->flushed_count) - s->flushed_count;
}

static void finish_flush(struct work *w, struct outcome outcome, uint64_t handled) {
	list_remove(&w->item.node);
	outcome.handled = handled;
	work_tell(w, outcome);
	work_free(w);
}

// Several flushes can share a loss, and only the first has the messages before it.
static void report(struct sender *s, struct work *flush) {
	uint64_t handled = handled_up_to(s, s->taken_count);
	s->known_count = s->flushed_count;
	finish_flush(flush, s->loss ? failure(s->loss, (struct why){s->loss_cause, s->loss_text}) : (struct outcome){0},
	             handled);
}

static void note_loss(struct sender *s, int status, struct why why) {
	s->loss = status;
	s->loss_cause = why.cause;
	COPY(s->loss_text, why.text);
}

static void answer_flushes(struct sender *s) {
	EACH(flush, &s->flushes, struct work, item.node) {
		if (flush->covers > s->taken_count - unhandled(s))
			return;
		uint64_t handled = handled_up_to(s, flush->covers);
		s->flushed_count = flush->covers;
		finish_flush(flush, (struct outcome){0}, handled);
	}
}

static void written(struct writer *writer, struct item *it) {
	struct sender *s = OWNER(writer, struct sender, lane.writer);
	struct work *w = OWNER(it, struct work, item);
	if (it->header.type == RECORD_MESSAGE) {
		count_written(s);
		free_message(s, w);
		return;
	}
	w->covers = s->taken_count;
	list_append(&s->flushes, &it->node);
	answer_flushes(s);
}

// A flush with no message left before it must not wait for a channel: there may never be another.
static void answer_first_flushes(struct sender *s) {
	EACH(it, &s->lane.writer.bulk, struct item, node) {
		if (it->header.type != RECORD_SYNC || unhandled(s) > 0 || s->loss)
			return;
		list_remove(&it->node);
		written(&s->lane.writer, it);
	}
}

int sender_send(struct sender *s, const struct submission *message) {
	struct lane *l = &s->lane;
	struct leg *g = l->current;
	if (s->loss)
		return SG_ENOTDELIVERED;
	if (g && g->begun && writer_idle(&l->writer) && message->size <= WHOLE_BYTES &&
	    channel_room(&g->conn.channel) > 0 && !full(&l->writer)) {
		l->used = true;
		record_write(&g->conn, &(struct header){.type = RECORD_MESSAGE, .length = message->size}, message->parts,
		             message->metadata);
		count_written(s);
		return 0;
	}
	if (s->copied_bytes >= MAX_COPIED_BYTES) {
		s->refused = true;
		return SG_EAGAIN;
	}
	struct work *w = copy_message(s, message);
	if (!w)
		return SG_ENOMEM;
	lane_submit(l, w);
	return 0;
}

bool sender_flush(struct sender *s, struct waiter *waiter) {
	struct work *w = work_new(&s->lane, RECORD_SYNC, &(struct submission){0}, false);
	if (!w)
		return false;
	w->waiter = waiter;
	waiter->work = w;
	if (!s->loss && (!writer_idle(&s->lane.writer) || unhandled(s) > 0)) {
		lane_submit(&s->lane, w);
		return true;
	}
	report(s, w);
	s->loss = 0;
	s->flushed_count = s->taken_count;
	return true;
}

void sender_cancel(struct work *w, struct why why) {
	struct sender *s = sender_of(w->lane);
	finish_flush(w, failure(SG_EOUTCOMEUNKNOWN, why), handled_up_to(s, s->taken_count));
}

bool sender_unflushed(const struct sender *s) {
	return s->loss || !writer_idle(&s->lane.writer) || s->flushed_count < s->taken_count;
}

void sender_move_on(struct sender *s) {
	struct leg *g = s->lane.current;
	if (!lane_node(&s->lane)[0] || g->moving)
		return;
	g->moving = true;
	record_write(&g->conn, &(struct header){.type = RECORD_SYNC}, NULL, (struct slice){0});
	conn_change(&g->conn);
}

static void flowing(struct leg *g) {
	struct lane *l = g->lane;
	struct channel *channel = &g->conn.channel;
	if (leg_in_flight(g) || g != l->current)
		return;
	if (g->moving) {
		lane_move_on(l);
		answer_first_flushes(sender_of(l));
	} else if (channel->out.retaining) {
		// The stream holds only Syncs, and perhaps the start of a long message. What is not acknowledged yet goes the
		// next time.
		const struct item *begun = writer_begun(&l->writer);
		channel_forget(channel, begun ? begun->start_offset : channel->out.written);
	}
}

// Collects the whole messages of the stream that a channel has retained.
struct reader {
	struct parser parser;
	struct sender *sender;
	struct node whole;
	uint64_t count;
	struct work *arriving;
	uint8_t metadata[SG_MAX_METADATA_BYTES];
	size_t metadata_size;
};

// A service that gave a wrong offset has had the inside of a body parsed. Only a Sync comes between the pieces of a
// message.
static enum verdict reread_admit(struct parser *p, const struct header *h, uint8_t **body) {
	struct reader *r = OWNER(p, struct reader, parser);
	if (h->type == RECORD_SYNC)
		return TAKE;
	if (r->arriving)
		return UNEXPECTED;
	if (h->type == RECORD_METADATA && h->length <= sizeof r->metadata) {
		r->metadata_size = h->length;
		*body = r->metadata;
		return TAKE;
	}
	if (h->type != RECORD_MESSAGE)
		return UNEXPECTED;
	if (!(r->arriving = copy_message(
	          r->sender, &(struct submission){.size = h->length, .metadata = {r->metadata, r->metadata_size}})))
		return NO_MEMORY;
	r->metadata_size = 0;
	*body = r->arriving->parts[0].iov_base;
	return TAKE;
}

static void reread_complete(struct parser *p, const struct header *h) {
	struct reader *r = OWNER(p, struct reader, parser);
	if (h->type != RECORD_MESSAGE)
		return;
	list_append(&r->whole, &r->arriving->item.node);
	r->count++;
	r->arriving = NULL;
}

static void reread_abort(struct parser *p) {
	struct reader *r = OWNER(p, struct reader, parser);
	if (r->arriving)
		free_message(r->sender, r->arriving);
	r->arriving = NULL;
}

static bool reread(struct reader *r, const struct leg *g) {
	static const struct consumer consumer = {reread_admit, reread_complete, reread_abort};
	const struct queue *kept = &g->conn.channel.out.kept;
	for (size_t at = 0; leg_in_flight(g) && at < kept->size && !r->parser.error[0];)
		at += parser_feed(&r->parser, queue_peek(kept, at), &consumer);
	reread_abort(&r->parser);
	if (!r->parser.error[0] && r->count == g->written_count - g->handled_count)
		return true;
	EACH(w, &r->whole, struct work, item.node)
		free_message(r->sender, w);
	return false;
}

// Queues again, for the successor, all that the instance has not handled. Each flush that waits keeps its place among
// them.
static void left(struct leg *g, const struct header *mark) {
	struct sender *s = sender_of(g->lane);
	struct reader r = {.sender = s};
	list_init(&r.whole);
	if (g != s->lane.current) {
		leg_take_mark(g, mark); // the lane has moved on, with nothing in flight here
		return;
	}
	if (!reread(&r, g)) {
		conn_end(&g->conn, END_ABORTED, "the service's count of handled messages does not agree with its offset");
		return;
	}
	leg_take_mark(g, mark);
	s->taken_count -= r.count;
	g->written_count = g->handled_count;
	uint64_t count = s->taken_count;
	EACH(message, &r.whole, struct item, node) {
		struct node *next = message->node.next;
		count++;
		EACH(flush, &s->flushes, struct work, item.node) {
			if (flush->covers > count)
				break;
			list_remove(&flush->item.node);
			list_insert_before(next, &flush->item.node);
		}
	}
	writer_push_first(&s->lane.writer, &r.whole);
	answer_first_flushes(s);
}

static enum verdict admit(struct parser *p, const struct header *h, uint8_t **body) {
	const struct leg *g = OWNER(p, struct leg, parser);
	*body = NULL;
	bool handled =
	    h->type == RECORD_HANDLED && h->length == 0 && h->id >= g->handled_count && h->id <= g->written_count;
	return handled || leg_admits_mark(g, h) ? TAKE : UNEXPECTED;
}

static void complete(struct parser *p, const struct header *h) {
	struct leg *g = OWNER(p, struct leg, parser);
	struct sender *s = sender_of(g->lane);
	if (g->conn.channel.phase == ENDED || (h->type == RECORD_HANDLED && h->id == g->handled_count))
		return;
	if (h->type == RECORD_LEFT) {
		left(g, h);
	} else if (g->conn.channel.out.retaining && !channel_forget(&g->conn.channel, h->value)) {
		conn_end(&g->conn, END_ABORTED,
		         "the service says that it has handled messages up to an offset which it cannot have");
	} else {
		g->handled_count = h->id;
		s->known_count = s->taken_count - unhandled(s);
		answer_flushes(s);
	}
}

static bool lost(struct leg *g, struct why why) {
	struct sender *s = sender_of(g->lane);
	if (g != s->lane.current)
		return true;
	if (leg_in_flight(g))
		note_loss(s, SG_EOUTCOMEUNKNOWN, why);
	bool carry = !leg_in_flight(g) && (!writer_begun(&s->lane.writer) || g->conn.channel.ending.code == END_CLOSED);
	s->reported_all =
	    !list_empty(&s->flushes) && OWNER(s->flushes.prev, struct work, item.node)->covers == s->taken_count;
	g->written_count = g->handled_count;
	answer_first_flushes(s);
	return carry;
}

// The records come in order, so each flush learns of exactly the losses before it.
static void unsent(struct lane *l, struct node *items, struct why why) {
	struct sender *s = sender_of(l);
	bool reported = s->reported_all;
	s->reported_all = false;
	EACH(flush, &s->flushes, struct work, item.node)
		report(s, flush);
	EACH(w, items, struct work, item.node) {
		reported = w->item.header.type == RECORD_SYNC;
		if (reported) {
			report(s, w);
			continue;
		}
		// "Not delivered" must be true of every message since the last flush, because the program may send them all
		// again.
		if (!s->loss)
			note_loss(s, s->flushed_count < s->taken_count ? SG_EOUTCOMEUNKNOWN : SG_ENOTDELIVERED, why);
		list_remove(&w->item.node);
		free_message(s, w);
	}
	if (reported) {
		s->loss = 0;
		s->flushed_count = s->taken_count;
	}
}

// No long record is admitted, so none can be withdrawn.
static const struct lane_kind messages = {{admit, complete, NULL}, written, flowing, lost, unsent};

void sender_init(struct sender *s, struct destination *to, struct choices *choices) {
	*s = (struct sender){0};
	lane_init(&s->lane, &messages, to, choices);
	s->lane.writer.ordered = true;
	s->lane.writer.full = full;
	list_init(&s->flushes);
}
