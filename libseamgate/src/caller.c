#include "record.h"

static struct work *pending(struct leg *g, uint64_t id) {
	struct entry *found = table_find(&g->by_id, id, NULL);
	return found ? OWNER(found, struct work, by_id) : NULL;
}

static void drop_reply(struct work *w) {
	parser_discard(&w->leg->parser, w->item.header.id);
	pool_put(w->leg->conn.endpoint->pool, w->reply_pooled);
	w->reply_pooled = NULL;
}

// Removes a call that gets no further answer on its channel. One that was cancelled is freed, and NULL returned.
static struct work *take(struct work *w) {
	struct leg *g = w->leg;
	parser_discard(&g->parser, w->item.header.id);
	table_remove(&g->by_id, &w->by_id);
	list_remove(&w->item.node);
	w->leg = NULL;
	if (w->waiter)
		return w;
	g->cancelled--;
	work_free(w);
	return NULL;
}

static void finish(struct work *w, struct outcome outcome) {
	w->lane->calls--;
	work_tell(w, outcome);
	work_free(w);
}

// A cancellation goes as a note, because the window may be full of the very calls that wait for the cancelled handlers.
static void send_cancel(struct work *w) {
	uint8_t id[8];
	store_le(id, sizeof id, w->item.header.id);
	channel_note(&w->leg->conn.channel, (struct slice){id, sizeof id});
}

void caller_cancel(struct work *w, struct why why) {
	if (!w->leg) {
		lane_withdraw(w->lane, w);
		finish(w, failure(SG_ENOTDELIVERED, why));
		return;
	}
	drop_reply(w);
	send_cancel(w);
	w->leg->cancelled++;
	w->lane->calls--;
	conn_change(&w->leg->conn); // this may have been its last
	work_tell(w, failure(SG_EOUTCOMEUNKNOWN, why));
}

static void flowing(struct leg *g) {
	if (g->generation == g->conn.channel.terms.generation)
		return;
	g->generation = g->conn.channel.terms.generation;
	EACH(w, &g->pending, struct work, item.node) {
		if (!w->waiter)
			send_cancel(w);
	}
}

static void written(struct writer *writer, struct item *it) {
	struct work *w = OWNER(it, struct work, item);
	w->leg = OWNER(writer, struct lane, writer)->current;
	list_append(&w->leg->pending, &it->node);
	table_add(&w->leg->by_id, &w->by_id, it->header.id);
}

static bool not_begun(const struct leg *g, const struct header *h) { return h->status == STATUS_NOT_BEGUN && g->left; }

static enum verdict admit(struct parser *p, const struct header *h, uint8_t **body) {
	struct leg *g = OWNER(p, struct leg, parser);
	if (leg_admits_mark(g, h))
		return TAKE;
	if (h->type != RECORD_REPLY || (p->pieces.active && p->pieces.header.id == h->id))
		return UNEXPECTED;
	// The service may have had only the start of a call, which is then not pending.
	if (not_begun(g, h))
		return TAKE;
	struct work *w = pending(g, h->id);
	if (!w)
		return UNEXPECTED;
	if (!w->waiter)
		return TAKE;
	drop_reply(w); // of one that was withdrawn
	if (h->status == STATUS_OK && w->reply_buffer && h->length <= w->reply_capacity)
		*body = w->reply_buffer;
	else
		*body = w->reply_pooled = pool_get(g->conn.endpoint->pool, h->length);
	return *body ? TAKE : NO_MEMORY;
}

// Gives the calls that the instance never read to its successor.
static void left(struct leg *g, const struct header *mark) {
	struct node unread;
	list_init(&unread);
	leg_take_mark(g, mark);
	EACH(w, &g->pending, struct work, item.node) {
		if (w->item.header.id > mark->id && take(w))
			list_append(&unread, &w->item.node);
	}
	writer_push_first(&g->lane->writer, &unread);
}

static void complete(struct parser *p, const struct header *h) {
	struct leg *g = OWNER(p, struct leg, parser);
	if (h->type == RECORD_LEFT) {
		left(g, h);
		return;
	}
	struct work *w = pending(g, h->id);
	if (!w || !take(w))
		return;
	if (not_begun(g, h)) {
		writer_push(&g->lane->writer, &w->item);
		return;
	}
	struct slice body = {w->reply_pooled ? w->reply_pooled : w->reply_buffer, h->length};
	if (h->status == STATUS_REFUSED || h->status == STATUS_DROPPED) {
		char text[NOTICE_TEXT_BYTES];
		text_printable(text, sizeof text, body);
		finish(w, failure(h->status == STATUS_REFUSED ? SG_ENOTDELIVERED : SG_EOUTCOMEUNKNOWN, (struct why){0, text}));
		return;
	}
	struct outcome outcome = {.node = g->conn.channel.terms.node, .data = body, .pooled = w->reply_pooled};
	w->reply_pooled = NULL;
	if (h->status != STATUS_OK) {
		outcome.status = SG_EREMOTE;
		outcome.code = has_version_2(&g->conn) ? (int64_t)h->value : 0;
	}
	finish(w, outcome);
}

// A reply that is withdrawn leaves its call waiting for another.
static void withdrawn(struct parser *p) { (void)p; }

static bool lost(struct leg *g, struct why why) {
	const struct channel *channel = &g->conn.channel;
	EACH(w, &g->pending, struct work, item.node) {
		if (!take(w))
			continue;
		bool undelivered = w->item.end_offset > channel->reach_bytes;
		if (undelivered && channel->ending.code == END_CLOSED)
			writer_push(&g->lane->writer, &w->item); // it crossed with the service's farewell; a successor can have it
		else
			finish(w, failure(undelivered ? SG_ENOTDELIVERED : SG_EOUTCOMEUNKNOWN, why));
	}
	return true;
}

static void unsent(struct lane *l, struct node *items, struct why why) {
	(void)l;
	EACH(w, items, struct work, item.node)
		finish(w, failure(SG_ENOTDELIVERED, why));
}

static const struct lane_kind calls = {{admit, complete, withdrawn}, written, flowing, lost, unsent};

void caller_init(struct lane *l, struct destination *to, struct choices *choices, unsigned depth) {
	lane_init(l, &calls, to, choices);
	l->depth = depth;
}

bool caller_start(struct lane *l, const struct submission *s, struct waiter *waiter) {
	struct work *w = work_new(l, RECORD_CALL, s, false);
	if (!w)
		return false;
	w->waiter = waiter;
	waiter->work = w;
	l->calls++;
	lane_submit(l, w);
	return true;
}
