#include "channel.h"

#include <inttypes.h>

bool channel_init(struct channel *c, const struct terms *terms, bool opener, struct quota *quota, struct pool *pool) {
	if (quota->used_bytes + 2 * FLOOR_BYTES > quota->limit_bytes)
		return false;
	*c = (struct channel){.terms = *terms,
	                      .opener = opener,
	                      .out = {.kept.pool = pool, .flight.quota = quota},
	                      .in = {.unread.pool = pool, .window.quota = quota}};
	reservation_resize(&c->out.flight, INITIAL_BYTES, 0);
	reservation_resize(&c->in.window, INITIAL_BYTES, 0);
	return true;
}

void channel_release(struct channel *c) {
	queue_free(&c->in.unread);
	reservation_release(&c->in.window);
}

static void send_terms(struct channel *c, uint8_t kind) {
	uint8_t bytes[MAX_TERMS_BYTES];
	struct builder out = BUILDER(bytes);
	terms_encode(&c->terms, &out);
	c->send(c,
	        &(struct frame){.kind = kind, .ack = c->in.received, .limit = flow_first_limit(c), .payload = built(&out)});
}

static void send_reason(struct channel *c, uint8_t kind, const struct reason *reason) {
	uint8_t bytes[MAX_REASON_BYTES];
	struct builder out = BUILDER(bytes);
	reason_encode(reason, &out);
	c->send(c, &(struct frame){.kind = kind, .ack = kind == FRAME_END ? c->in.received : 0, .payload = built(&out)});
}

void channel_ask(struct channel *c, int64_t now) {
	c->terms.generation++;
	c->has_path = true;
	c->watch.asked_at = now;
	send_terms(c, c->accepted ? FRAME_RESUME : FRAME_OPEN);
}

// Its time does not show where two tokens differ.
static bool same_token(struct id a, struct id b) {
	unsigned difference = 0;
	for (size_t i = 0; i < sizeof a.bytes; i++)
		difference |= a.bytes[i] ^ b.bytes[i];
	return difference == 0;
}

enum admission channel_admit(const struct channel *c, uint8_t kind, const struct terms *terms) {
	// A gateway lets a request through for the service that it names.
	if (strcmp(terms->service, c->terms.service) != 0 ||
	    (kind == FRAME_RESUME && !same_token(terms->token, c->terms.token)))
		return WRONG_TOKEN;
	return terms->generation <= c->terms.generation || (kind == FRAME_OPEN && c->confirmed) ? STALE_PATH : ADMITTED;
}

static void flow(struct channel *c) {
	c->phase = FLOWING;
	c->accepted = c->watch.heard = true;
	c->obstacle = (struct reason){0};
	c->watch.failures = 0;
}

void channel_attach(struct channel *c, const struct frame *frame, const struct terms *terms, int64_t now) {
	c->terms.generation = terms->generation;
	if (!proof_zero(&terms->opener_proof)) {
		c->terms.opener = terms->opener;
		c->terms.opener_proof = terms->opener_proof;
	}
	c->has_path = true;
	c->confirmed |= frame->kind == FRAME_RESUME;
	if (!flow_restart(c, frame, now))
		return;
	flow(c);
	send_terms(c, FRAME_ACCEPT);
}

static bool adopt(struct channel *c, const struct terms *theirs) {
	struct terms *ours = &c->terms;
	uint64_t version = MIN(theirs->record_max, ours->record_max);
	if (id_zero(theirs->token) || id_zero(theirs->instance) || theirs->kind != ours->kind) {
		channel_end(c, END_ABORTED, "the far endpoint's accept is incomplete");
		return false;
	}
	if (version < MAX(theirs->record_min, ours->record_min)) {
		char text[256];
		FORMAT(text,
		       "the service speaks record versions %" PRIu64 "-%" PRIu64 ", the caller %" PRIu64 "-%" PRIu64
		       ": upgrade the older library",
		       theirs->record_min, theirs->record_max, ours->record_min, ours->record_max);
		channel_end(c, END_ABORTED, text);
		return false;
	}
	ours->instance = theirs->instance;
	ours->token = theirs->token;
	ours->record_min = ours->record_max = version;
	return true;
}

static void receive_accept(struct channel *c, const struct frame *frame, int64_t now) {
	struct terms theirs;
	if (!c->opener || c->phase == FLOWING)
		return;
	if (!terms_parse(&theirs, frame->payload)) {
		channel_end(c, END_ABORTED, "malformed channel terms");
	} else if ((c->accepted || adopt(c, &theirs)) && flow_restart(c, frame, now)) {
		if (!proof_zero(&theirs.instance_proof))
			c->terms.instance_proof = theirs.instance_proof;
		flow(c);
	}
}

// An opener with other nodes to ask takes a refusal as the end of only the path.
static bool choosing(const struct channel *c) { return c->opener && c->terms.choosing && c->phase == CONNECTING; }

static void receive_ending(struct channel *c, const struct frame *frame, int64_t now) {
	struct reason why;
	reason_parse(&why, frame->payload);
	if (frame->kind == FRAME_DETACH) {
		channel_detached(c, &why, now);
	} else if (choosing(c)) {
		why.code = why.code == END_REFUSED ? DETACH_NO_ROUTE : DETACH_BROKEN;
		why.cause = CAUSE_NONE;
		channel_detached(c, &why, now);
	} else {
		c->has_path = false;
		if (why.code == END_FINISHED)
			channel_end(c, END_ABORTED, "the far endpoint finished before the end of its stream arrived");
		else
			channel_end(c, why.code > END_EXPIRED ? END_ABORTED : (enum end_code)why.code, why.text);
		c->ending.gone = why.gone;
		c->ending.cause = CAUSE_NONE;
		if (why.code == END_CLOSED)
			c->reach_bytes = MIN(c->reach_bytes, MAX(frame->ack, c->out.acked));
	}
}

void channel_receive(struct channel *c, const struct frame *frame, int64_t now) {
	if (c->phase == ENDED)
		return;
	switch (frame->kind) {
	case FRAME_DATA: flow_receive(c, frame, now); break;
	case FRAME_ACCEPT: receive_accept(c, frame, now); break;
	case FRAME_DETACH:
	case FRAME_END: receive_ending(c, frame, now); break;
	case FRAME_SLOW:
		if (!c->out.slowed)
			flow_halve(&c->out);
		break;
	default: break;
	}
}

void channel_detached(struct channel *c, const struct reason *why, int64_t now) {
	if (!c->has_path)
		return;
	c->has_path = false;
	c->obstacle = *why;
	if (c->phase == FLOWING)
		c->phase = RESUMING;
	if (why->code == DETACH_NO_ROUTE && c->opener && c->phase == CONNECTING && now >= c->persist_until &&
	    !choosing(c)) {
		channel_end(c, END_REFUSED, why->text);
		return;
	}
	if (why->code == DETACH_SHED)
		flow_halve(&c->out);
	watch_back_off(c, now);
}

void channel_detach(struct channel *c, const char *text, int64_t now) {
	if (!c->has_path)
		return;
	struct reason why = reason_of(DETACH_BROKEN, text);
	send_reason(c, FRAME_DETACH, &why);
	channel_detached(c, &why, now);
}

void channel_pass_over(struct channel *c, const char *text, int64_t now) {
	struct reason end = reason_of(END_ABORTED, "the opener has turned to another node"),
	              why = reason_of(DETACH_BROKEN, text);
	send_reason(c, FRAME_END, &end);
	channel_detached(c, &why, now);
}

void channel_end(struct channel *c, enum end_code code, const char *text) {
	if (c->phase == ENDED)
		return;
	c->ending = reason_of(code, text);
	if (c->has_path)
		send_reason(c, FRAME_END, &c->ending);
	c->phase = ENDED;
	c->has_path = false;
	c->ending.cause = c->obstacle.cause;
	c->reach_bytes = c->out.sent;
	c->out.retained_bytes = 0;
	queue_free(&c->out.kept);
	reservation_release(&c->out.flight);
}

void channel_note(struct channel *c, struct slice payload) {
	if (c->phase == FLOWING)
		c->send(c, &(struct frame){.kind = FRAME_NOTE, .payload = payload});
}

void channel_waits_on(const struct channel *c, char *to, size_t capacity) {
	bool blocked = c->out.wanting || c->out.next < c->out.written;
	const char *what = "";
	if (c->phase == CONNECTING)
		what = "an accept";
	else if (c->phase == RESUMING)
		what = "a new path";
	else if (blocked && flow_bound(&c->out) == c->out.limit)
		what = "the far end to read";
	else if (c->in.unread.size > 0)
		what = "this end to read";
	else if (!channel_delivered(c))
		what = "an acknowledgement";
	text_format(to, capacity, "%s%s%s", what, c->obstacle.text[0] ? ": " : "", c->obstacle.text);
}
