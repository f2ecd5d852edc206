#include "record.h"

#define IDLE_TIME (120 * SECOND)
// Between the tries at a new channel beside one that is resuming.
#define CANDIDATE_PAUSE (200 * MILLISECOND)
// Between a busy lane's looks for a node that it would rather have. It hears sooner of all but those too old to be
// listed.
#define REVIEW_TIME (2 * SECOND)

static struct endpoint *endpoint_of(const struct lane *l) { return &l->to->records->endpoint; }

void lane_init(struct lane *l, const struct lane_kind *kind, struct destination *to, struct choices *choices) {
	*l = (struct lane){.kind = kind, .to = to, .choices = choices};
	writer_init(&l->writer, kind->written);
	list_init(&l->legs);
}

struct work *work_new(struct lane *l, enum record_type type, const struct submission *s, bool copy) {
	size_t count = copy ? 1 : s->count;
	struct work *w =
	    pool_get(endpoint_of(l)->pool, sizeof *w + count * sizeof *w->parts + s->metadata.size + (copy ? s->size : 0));
	if (!w)
		return NULL;
	uint8_t *metadata = (uint8_t *)(w->parts + count);
	*w = (struct work){.item = {.header = {.type = (uint8_t)type, .length = s->size},
	                            .parts = w->parts,
	                            .metadata = {metadata, s->metadata.size},
	                            .deadline = s->deadline,
	                            .from_handler = s->from_handler},
	                   .lane = l,
	                   .reply_buffer = s->reply_buffer,
	                   .reply_capacity = s->reply_capacity};
	if (s->metadata.size > 0)
		memcpy(metadata, s->metadata.at, s->metadata.size);
	if (copy) {
		w->parts[0] = (struct iovec){metadata + s->metadata.size, s->size};
		if (s->parts)
			parts_gather(w->parts[0].iov_base, s->parts, s->size);
	} else if (count > 0) {
		memcpy(w->parts, s->parts, count * sizeof *w->parts);
	}
	return w;
}

void work_tell(struct work *w, struct outcome outcome) {
	struct waiter *waiter = w->waiter;
	if (!waiter)
		return;
	w->waiter = NULL;
	waiter->work = NULL;
	waiter->done(waiter, &outcome);
}

void work_free(struct work *w) {
	struct pool *pool = endpoint_of(w->lane)->pool;
	pool_put(pool, w->reply_pooled);
	pool_put(pool, w);
}

// A program takes "no service" and "no node" to mean that nothing ran.
struct outcome failure(int status, struct why why) {
	if (status != SG_ENOTDELIVERED && (why.cause == SG_ENOSERVICE || why.cause == SG_ENONODE))
		why.cause = 0;
	return (struct outcome){.status = status, .why = why};
}

// The gateway notes a departure too, but forgets it if its run directory is wiped. Each channel brings the news once,
// and a late one must not have callers wait for a successor that has come already.
static void successor_expect(struct successor *s, struct id leaver, int64_t until) {
	bool other = !id_equal(leaver, s->leaver);
	s->departures += other;
	if (other || s->until != 0) {
		s->leaver = leaver;
		s->until = until;
	}
}

static void successor_arrived(struct successor *s, struct id instance, uint64_t departures) {
	bool same = id_equal(instance, s->leaver);
	if (same && departures != s->departures)
		return; // it accepted before it left, and the news on another channel was faster
	s->until = 0;
	if (same)
		s->leaver = (struct id){0}; // it serves the name again, and can leave again
}

static const struct owner leg_owner;

static struct leg *open_leg(struct lane *l, char why[NOTICE_TEXT_BYTES]) {
	struct endpoint *e = endpoint_of(l);
	struct terms terms = {.kind = KIND_RECORDS,
	                      .record_min = MIN_RECORD_VERSION,
	                      .record_max = MAX_RECORD_VERSION,
	                      .depth = l->depth,
	                      .one_way = l->writer.ordered,
	                      .from_handler = l->depth > 0 || l->continues};
	COPY(terms.service, l->to->service);
	COPY(terms.node, l->to->node);
	EACH(it, &l->writer.bulk, struct item, node)
		terms.from_handler |= it->from_handler;
	struct leg *g = pool_get(e->pool, sizeof *g);
	text_copy(why, NOTICE_TEXT_BYTES, "out of memory");
	if (!g)
		return NULL;
	*g = (struct leg){.lane = l, .departures = l->to->successor.departures};
	if (!conn_init(&g->conn, e, &terms, true, l->to->quota, &leg_owner, why)) {
		pool_put(e->pool, g);
		return NULL;
	}
	list_init(&g->pending);
	list_append(&l->legs, &g->node);
	g->conn.channel.persist_until = l->to->successor.until;
	if (l->choices)
		search_begin(&g->conn, l->choices);
	return g;
}

static void fail_unsent(struct lane *l, struct why why) {
	struct node items;
	list_init(&items);
	for (struct item *it; (it = writer_pop(&l->writer));)
		list_append(&items, &it->node);
	l->kind->unsent(l, &items, why);
}

// A message must not overtake one whose fate is in doubt.
static bool may_move_on(const struct lane *l) {
	return l->current->conn.channel.phase == RESUMING && (!l->writer.ordered || !leg_in_flight(l->current));
}

static bool wants_candidate(const struct lane *l) {
	if (!may_move_on(l) || l->candidate || writer_idle(&l->writer))
		return false;
	bool lives = conn_direct_link(&l->current->conn) || l->current->conn.channel.obstacle.code == DETACH_SHED;
	return !lives && endpoint_of(l)->now >= l->candidate_at;
}

static void drop_candidate(struct lane *l) {
	struct leg *g = l->candidate;
	if (!g)
		return;
	l->candidate = NULL;
	l->candidate_at = endpoint_of(l)->now + CANDIDATE_PAUSE;
	conn_end(&g->conn, END_CLOSED, "the channel is not needed");
}

void lane_move_on(struct lane *l) {
	struct leg *g = l->current;
	item_abort(writer_begun(&l->writer), &g->conn);
	l->current = l->candidate;
	l->candidate = NULL;
	l->continues = true;
	conn_change(&g->conn);
}

// The current channel may have flowed, and taken messages, earlier in the batch of frames that accepted the candidate.
static void judge_candidate(struct lane *l) {
	struct conn *current = &l->current->conn;
	if (!id_equal(l->candidate->conn.channel.terms.instance, current->channel.terms.instance) &&
	    (may_move_on(l) || l->candidate->review)) {
		lane_move_on(l);
		return;
	}
	// The instance lives and can be reached, or its channel must be waited for.
	current->channel.watch.retry_at = 0;
	conn_touch(current);
	drop_candidate(l);
}

// It cannot wait to be told of a change: an answer may follow the Accept in one batch.
static void begin_if_accepted(struct leg *g) {
	struct lane *l = g->lane;
	struct channel *channel = &g->conn.channel;
	if (g->begun || !channel->accepted || channel->phase == ENDED)
		return;
	if (g == l->candidate)
		judge_candidate(l);
	if (g != l->current)
		return;
	g->begun = true;
	l->continues = false;
	successor_arrived(&l->to->successor, channel->terms.instance, g->departures);
	// Messages are kept until they are handled, in case a successor must have them.
	channel->out.retaining = l->writer.ordered && has_version_2(&g->conn);
}

static void pump(struct lane *l) {
	char why[NOTICE_TEXT_BYTES];
	if (l->current) {
		begin_if_accepted(l->current);
		writer_pump(&l->writer, &l->current->conn);
		if (wants_candidate(l))
			l->candidate = open_leg(l, why); // with no memory for it, the work waits for the resume
	} else if (!writer_idle(&l->writer) && !(l->current = open_leg(l, why))) {
		fail_unsent(l, (struct why){0, why});
	}
}

void lane_submit(struct lane *l, struct work *w) {
	l->used = true;
	writer_push(&l->writer, &w->item);
	pump(l);
}

void lane_withdraw(struct lane *l, struct work *w) {
	list_remove(&w->item.node);
	if (l->current)
		item_abort(&w->item, &l->current->conn);
}

const char *lane_node(const struct lane *l) {
	const struct leg *g = l->current;
	return g && g->begun && g->conn.channel.phase != ENDED ? g->conn.channel.terms.node : "";
}

bool leg_admits_mark(const struct leg *g, const struct header *h) {
	return h->type == RECORD_LEFT && has_version_2(&g->conn) && !g->left && h->length == 0;
}

void leg_take_mark(struct leg *g, const struct header *h) {
	const struct terms *terms = &g->conn.channel.terms;
	g->left = true;
	if (h->status == STATUS_EXPECTED)
		successor_expect(&g->lane->to->successor, terms->instance, g->conn.endpoint->now + terms->resume_window);
	if (g == g->lane->current)
		lane_move_on(g->lane);
}

static bool settle(struct leg *g, struct why why) {
	if (!g->begun)
		return true;
	g->begun = false;
	return g->lane->kind->lost(g, why);
}

void lane_close(struct lane *l, struct why why) {
	EACH(g, &l->legs, struct leg, node) {
		conn_end(&g->conn, END_CLOSED, "the caller has closed");
		settle(g, why);
	}
	fail_unsent(l, why);
}

static void replace_current(struct lane *l, bool carry, struct why why) {
	const struct channel *channel = &l->current->conn.channel;
	if (!carry || !channel->accepted || channel->ending.code == END_EXPIRED) {
		drop_candidate(l);
		fail_unsent(l, why);
	}
	l->current = l->candidate;
	l->candidate = NULL;
	struct item *it = writer_begun(&l->writer);
	if (it && channel->ending.code == END_CLOSED) {
		item_rewind(it);
	} else if (it) {
		// It is not tried again: it may be the very cause.
		struct node items;
		list_init(&items);
		list_remove(&it->node);
		list_append(&items, &it->node);
		l->kind->unsent(l, &items, why);
	}
}

static void leg_ended(struct conn *c) {
	struct leg *g = OWNER(c, struct leg, conn);
	struct lane *l = g->lane;
	const struct reason *ending = &c->channel.ending;
	struct why why = {ending->cause == CAUSE_NO_SERVICE ? SG_ENOSERVICE
	                  : ending->cause == CAUSE_NO_NODE  ? SG_ENONODE
	                                                    : 0,
	                  ending->text};
	channel_release(&c->channel);
	list_remove(&g->node);
	bool carry = settle(g, why);
	if (g == l->candidate)
		drop_candidate(l);
	if (g == l->current)
		replace_current(l, carry, why);
	table_free(&g->by_id);
	pool_put(c->endpoint->pool, g);
	pump(l);
}

// Answers are always admitted, since each was asked for.
static size_t leg_take(struct conn *c, struct slice bytes) {
	struct leg *g = OWNER(c, struct leg, conn);
	begin_if_accepted(g);
	if (g->begun)
		parser_feed(&g->parser, bytes, &g->lane->kind->consumer);
	if (g->parser.error[0])
		conn_end(c, END_ABORTED, g->parser.error);
	return bytes.size;
}

static void leg_changed(struct conn *c) {
	struct leg *g = OWNER(c, struct leg, conn);
	struct lane *l = g->lane;
	begin_if_accepted(g);
	if (!g->begun) {
		// Nothing has been written on it.
	} else if (g != l->current && !leg_in_flight(g)) {
		conn_end(c, END_CLOSED, "the caller has moved to another instance");
	} else if (c->channel.phase == FLOWING) {
		l->kind->flowing(g);
		if (g == l->current && (!l->candidate || !l->candidate->review)) {
			drop_candidate(l);
			l->candidate_at = 0;
		}
	} else if (c->channel.obstacle.code == DETACH_NO_ROUTE && !leg_in_flight(g) && !writer_begun(&l->writer)) {
		// Nothing depends on this instance, and a new channel gets a prompt answer where this one would wait out the
		// resume window.
		conn_end(c, END_CLOSED, "the service has gone");
	}
	pump(l);
}

// Calls go on meanwhile, so a node that does not answer costs them nothing.
static void review_if_due(struct lane *l, int64_t now) {
	if (!l->choices || l->writer.ordered || l->candidate || l->current->conn.channel.phase != FLOWING ||
	    now < l->review_at)
		return;
	l->review_at = now + REVIEW_TIME;
	struct nodes nodes;
	char why[NOTICE_TEXT_BYTES];
	if (l->choices->list(l->choices, &nodes) || nodes.count == 0 || strcmp(nodes.names[0], lane_node(l)) == 0)
		return;
	if ((l->candidate = open_leg(l, why)))
		l->candidate->review = true;
}

static bool leg_tick(struct conn *c) {
	struct leg *g = OWNER(c, struct leg, conn);
	struct lane *l = g->lane;
	int64_t now = c->endpoint->now;
	c->channel.persist_until = l->to->successor.until;
	if (g != l->current)
		return true;
	if (wants_candidate(l))
		conn_change(c);
	if (l->used)
		review_if_due(l, now);
	bool busy = !writer_idle(&l->writer) || leg_in_flight(g);
	if (busy || l->used) {
		l->used = false;
		l->used_at = now;
	} else if (now - l->used_at >= IDLE_TIME) {
		conn_end(c, END_CLOSED, "the channel was idle");
	}
	return busy;
}

static const struct owner leg_owner = {.take = leg_take, .changed = leg_changed, .ended = leg_ended, .tick = leg_tick};
