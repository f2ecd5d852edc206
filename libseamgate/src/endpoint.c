#include "endpoint.h"

#include <stdlib.h>

#define MAX_TICK_INTERVAL (250 * MILLISECOND)
enum { MAX_GRAVES = 8192 };

struct grave {
	struct id channel;
	uint8_t code;
};

void endpoint_init(struct endpoint *e, struct pool *pool) {
	*e = (struct endpoint){.pool = pool, .wake_at = NEVER};
	list_init(&e->conns);
	list_init(&e->dirty);
	list_init(&e->direct);
}

void endpoint_free(struct endpoint *e) {
	table_free(&e->opened);
	table_free(&e->accepted);
	free(e->graves);
}

void endpoint_settle(struct endpoint *e) {
	while (!list_empty(&e->dirty))
		conn_settle(FIRST(&e->dirty, struct conn, dirty));
}

// Retries that fall close together share one walk over the channels.
void endpoint_wake_by(struct endpoint *e, int64_t at) {
	e->wake_at = MIN(e->wake_at, at - at % MILLISECOND + MILLISECOND);
}

void endpoint_tick(struct endpoint *e) {
	bool regular = e->now >= e->tick_at;
	if (regular)
		e->tick_at = e->now + MAX(MIN(e->resume_window / 8, MAX_TICK_INTERVAL), MILLISECOND);
	e->wake_at = NEVER;
	EACH(c, &e->conns, struct conn, node) {
		struct channel *ch = &c->channel;
		if (regular) {
			channel_tick(ch, e->now, c->owner->tick(c));
			c->ask_direct = true;
			inquiry_tick(c);
			search_tick(c);
		}
		if (ch->phase != FLOWING || ch->out.probe || ch->in.ack_due || (c->neighbour && !conn_is_direct(c)))
			conn_touch(c);
	}
	if (!list_empty(&e->conns))
		endpoint_wake_by(e, e->tick_at);
}

struct conn *endpoint_find(struct table *index, struct id channel) {
	for (struct entry *at = NULL; (at = table_find(index, load_le(channel.bytes, 8), at));) {
		struct conn *c = OWNER(at, struct conn, by_id);
		if (id_equal(c->channel.terms.channel, channel))
			return c;
	}
	return NULL;
}

// Without memory it is forgotten at once, and its opener hears of a loss.
void endpoint_bury(struct endpoint *e, struct id channel, enum end_code code) {
	if (!e->graves && !(e->graves = malloc(MAX_GRAVES * sizeof *e->graves)))
		return;
	e->graves[e->grave_count++ % MAX_GRAVES] = (struct grave){channel, (uint8_t)code};
}

bool endpoint_buried(const struct endpoint *e, struct id channel, enum end_code *code) {
	for (size_t i = 0; i < MIN(e->grave_count, MAX_GRAVES); i++) {
		if (id_equal(e->graves[i].channel, channel)) {
			*code = e->graves[i].code;
			return true;
		}
	}
	return false;
}
