#include "endpoint.h"

static void send_on_path(struct channel *channel, struct frame *frame) {
	struct conn *c = OWNER(channel, struct conn, channel);
	frame->path = c->by_path.key;
	link_send(c->via->link, frame);
}

static size_t offer_to_owner(struct channel *channel, struct slice bytes) {
	struct conn *c = OWNER(channel, struct conn, channel);
	return c->owner->take(c, bytes);
}

static struct table *index_of(const struct conn *c) {
	return c->channel.opener ? &c->endpoint->opened : &c->endpoint->accepted;
}

void conn_set_id(struct conn *c, struct id id) {
	table_remove(index_of(c), &c->by_id);
	c->channel.terms.channel = id;
	table_add(index_of(c), &c->by_id, load_le(id.bytes, 8));
}

bool conn_init(struct conn *c, struct endpoint *e, const struct terms *terms, bool opener, struct quota *quota,
               const struct owner *owner, char why[NOTICE_TEXT_BYTES]) {
	*c = (struct conn){.endpoint = e, .owner = owner, .ask_direct = true};
	if (!channel_init(&c->channel, terms, opener, quota, e->pool)) {
		text_format(why, NOTICE_TEXT_BYTES, "the memory for channels is spent (%zu of %zu bytes reserved)",
		            quota->used_bytes, quota->limit_bytes);
		return false;
	}
	struct terms *own = &c->channel.terms;
	if (opener) {
		own->opener = e->instance;
		own->resume_window = e->resume_window;
	} else {
		own->instance = e->instance;
		own->token = id_new();
		own->resume_window = MAX(own->resume_window, e->resume_window);
	}
	c->channel.send = send_on_path;
	c->channel.take = offer_to_owner;
	conn_set_id(c, opener ? id_new() : terms->channel);
	list_append(&e->conns, &c->node);
	conn_touch(c);
	endpoint_wake_by(e, MAX(e->tick_at, e->now));
	return true;
}

void conn_touch(struct conn *c) {
	if (!listed(&c->dirty) && listed(&c->node))
		list_append(&c->endpoint->dirty, &c->dirty);
}

void conn_change(struct conn *c) {
	c->changed = true;
	conn_touch(c);
}

void conn_end(struct conn *c, enum end_code code, const char *text) {
	channel_transmit(&c->channel, c->endpoint->now);
	channel_end(&c->channel, code, text);
	conn_change(c);
}

void conn_reoffer(struct conn *c) {
	struct queue *unread = &c->channel.in.unread;
	while (unread->size > 0) {
		struct slice bytes = queue_peek(unread, 0);
		size_t taken = c->owner->take(c, bytes);
		queue_drop(unread, taken);
		conn_touch(c);
		if (taken < bytes.size)
			return;
	}
}

struct attachment *conn_direct_link(const struct conn *c) {
	EACH(a, &c->endpoint->direct, struct attachment, node) {
		if (id_equal(a->peer, c->channel.terms.instance))
			return a;
	}
	return NULL;
}

void conn_bind(struct conn *c, struct attachment *a, uint64_t path) {
	struct terms *terms = &c->channel.terms;
	c->via = a;
	table_add(&a->paths, &c->by_path, path);
	inquiry_withdraw(c);
	*(c->channel.opener ? &terms->opener_proof : &terms->instance_proof) = c->endpoint->proof;
}

void conn_unbind(struct conn *c) {
	if (c->via)
		table_remove(&c->via->paths, &c->by_path);
	c->via = NULL;
}

void conn_ask(struct conn *c, struct attachment *way) {
	struct endpoint *e = c->endpoint;
	struct terms *terms = &c->channel.terms;
	// The channel may be older than the first link, which gave the node's name and its resume window.
	if (!c->channel.accepted) {
		if (!terms->node[0])
			COPY(terms->node, e->node);
		COPY(terms->origin, e->node);
		terms->resume_window = e->resume_window;
		c->neighbour = e->want_direct && strcmp(terms->node, e->node) == 0;
	}
	conn_bind(c, way, link_new_path(way->link));
	channel_ask(&c->channel, e->now);
}

// Moves a channel to a direct link, or asks for one.
static void short_cut(struct conn *c) {
	if (!c->neighbour || c->channel.phase != FLOWING || conn_is_direct(c))
		return;
	if (conn_direct_link(c)) {
		channel_detach(&c->channel, "the channel has moved to a direct link", c->endpoint->now);
	} else if (c->ask_direct) {
		c->ask_direct = false;
		c->endpoint->want_direct(c->endpoint, c->channel.terms.instance);
	}
}

static void seek_path(struct conn *c) {
	struct endpoint *e = c->endpoint;
	if (!c->channel.opener || c->channel.phase == ENDED)
		return;
	if (c->search && c->channel.phase == CONNECTING) {
		search_ask_next(c);
		return;
	}
	struct attachment *way = conn_direct_link(c);
	if (!way)
		way = e->gateway;
	if (way && e->now >= c->channel.watch.retry_at)
		conn_ask(c, way);
	else if (way)
		endpoint_wake_by(e, c->channel.watch.retry_at);
}

static void retire(struct conn *c) {
	struct endpoint *e = c->endpoint;
	struct id id = c->channel.terms.channel;
	list_remove(&c->node);
	list_remove(&c->dirty);
	inquiry_withdraw(c);
	search_end(c);
	// One whose accept was missed has left the index, and its id may be in use again.
	if (!c->channel.opener && c->channel.accepted && endpoint_find(&e->accepted, id) == c)
		endpoint_bury(e, id, (enum end_code)c->channel.ending.code);
	table_remove(index_of(c), &c->by_id);
	c->owner->ended(c);
}

void conn_settle(struct conn *c) {
	short_cut(c);
	while (c->changed && c->channel.phase != ENDED) {
		c->changed = false;
		c->owner->changed(c);
	}
	list_remove(&c->dirty);
	channel_transmit(&c->channel, c->endpoint->now);
	if (!c->channel.has_path) {
		conn_unbind(c);
		seek_path(c);
	}
	if (c->channel.phase == ENDED)
		retire(c);
}
