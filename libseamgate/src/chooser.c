#include "client.h"

#include <stdlib.h>

static bool passed_over(const struct route *r, const char *node) {
	return listing_state(&r->feed->listing, node) > NODE_FIT;
}

static bool fit(const struct route *r, const char *node) { return listing_state(&r->feed->listing, node) == NODE_FIT; }

static void add_node(struct nodes *nodes, const char *name) {
	if (nodes->count < MAX_NODES && (nodes->count == 0 || strcmp(nodes->names[0], name) != 0))
		text_copy(nodes->names[nodes->count++], NAME_BYTES, name);
}

// Adds the listed nodes that are fit, or those that are not. Each turn starts at another.
static void add_listed(struct nodes *nodes, const struct listing *l, bool fit_ones, uint64_t turn) {
	size_t count = 0, start = 0;
	for (size_t i = 0; i < l->count; i++)
		count += (l->nodes[i].state == NODE_FIT) == fit_ones;
	if (count == 0)
		return;
	for (uint64_t skip = turn % count; skip > 0; start++)
		skip -= (l->nodes[start].state == NODE_FIT) == fit_ones;
	for (size_t i = 0; i < l->count; i++) {
		const struct listed_node *node = &l->nodes[(start + i) % l->count];
		if ((node->state == NODE_FIT) == fit_ones)
			add_node(nodes, node->name);
	}
}

// Nodes that are passed over are still asked, last, since the listing may be out of date.
static const char *list_nodes(struct choices *choices, struct nodes *nodes) {
	const struct callers *cs = OWNER(choices, struct callers, choices);
	const struct route *r = cs->route;
	const struct listing *l = &r->feed->listing;
	nodes->count = 0;
	if (r->target.any && l->count == 0)
		return r->client->no_listings[0] ? r->client->no_listings : l->refusal[0] ? l->refusal : NULL;
	if (fit(r, cs->first))
		add_node(nodes, cs->first);
	for (int last = 0; last < 2; last++) {
		if (r->target.any)
			add_listed(nodes, l, !last, cs->turn);
		for (size_t i = 0; i < r->target.nodes.count; i++) {
			if (passed_over(r, r->target.nodes.names[i]) == last)
				add_node(nodes, r->target.nodes.names[i]);
		}
	}
	return NULL;
}

// The turn is random, so that clients differ.
static void choose_for(struct callers *cs, struct route *r) {
	struct id random = id_new();
	cs->route = r;
	cs->choices.list = list_nodes;
	cs->turn = load_le(random.bytes, 4);
}

static struct callers *callers_for(struct route *r, const char *node) {
	EACH(cs, &r->callers, struct callers, node) {
		if (strcmp(cs->first, node) == 0)
			return cs;
	}
	struct callers *cs = calloc(1, sizeof *cs);
	if (!cs)
		return NULL;
	choose_for(cs, r);
	COPY(cs->first, node);
	list_append(&r->callers, &cs->node);
	return cs;
}

static void spread_anew(struct route *r, const struct nodes *nodes) {
	EACH(cs, &r->callers, struct callers, node) {
		if (cs != &r->own && callers_idle(cs))
			callers_free(cs);
	}
	r->spread_count = 0;
	for (size_t i = 0; i < MIN(nodes->count, MAX_SPREAD) && fit(r, nodes->names[i]); i++) {
		if ((r->spread[r->spread_count] = callers_for(r, nodes->names[i])))
			r->spread_count++;
	}
}

// Moves calls off a node that is passed over, and back to one that is preferred and fit. The channel that they leave
// ends with its last answer, which lets a drain finish.
static void review(struct callers *cs) {
	struct nodes nodes;
	list_nodes(&cs->choices, &nodes);
	for (size_t i = 0; i < COUNT(cs->lanes); i++) {
		const char *node = cs->lanes[i] ? lane_node(cs->lanes[i]) : "";
		bool better = nodes.count > 0 && strcmp(nodes.names[0], node) != 0 && fit(cs->route, nodes.names[0]);
		if (*node && (better || passed_over(cs->route, node)))
			lane_move_on(cs->lanes[i]);
	}
}

static void changed(struct route *r) {
	struct nodes nodes;
	list_nodes(&r->own.choices, &nodes);
	if (r->target.any)
		spread_anew(r, &nodes);
	EACH(cs, &r->callers, struct callers, node)
		review(cs);
	// Messages leave only a node that is draining, and only for one that can take them.
	if (listing_state(&r->feed->listing, lane_node(&r->sender.lane)) != NODE_DRAINING)
		return;
	for (size_t i = 0; i < nodes.count; i++) {
		if (fit(r, nodes.names[i]))
			sender_move_on(&r->sender);
	}
}

static size_t load_of(const struct callers *cs) {
	size_t calls = 0;
	for (size_t i = 0; i < COUNT(cs->lanes); i++)
		calls += cs->lanes[i] ? cs->lanes[i]->calls : 0;
	return calls;
}

// Takes the nodes in turn, but passes over one that has more calls under way than the next. So one that is slow gets
// fewer.
struct callers *chooser_next(struct route *r) {
	r->calls++;
	struct callers *due = r->spread[r->calls % r->spread_count], *other = r->spread[(r->calls + 1) % r->spread_count];
	return load_of(other) < load_of(due) ? other : due;
}

static void send_follow(struct sg_client *c, const struct feed *f, bool stop) {
	uint8_t bytes[2 * NAME_BYTES];
	struct builder out = BUILDER(bytes);
	follow_encode(&(struct follow){f->service, stop ? 0 : f->number, stop, !stop && f->known}, &out);
	if (!c->no_listings[0])
		session_send(c, FRAME_FOLLOW, built(&out));
}

static struct feed *feed_of(struct sg_client *c, const char *service) {
	EACH(f, &c->feeds, struct feed, node) {
		if (strcmp(f->service, service) == 0)
			return f;
	}
	return NULL;
}

bool chooser_begin(struct route *r) {
	struct sg_client *c = r->client;
	if (!(r->feed = feed_of(c, r->target.service))) {
		if (!(r->feed = calloc(1, sizeof *r->feed)))
			return false;
		COPY(r->feed->service, r->target.service);
		r->feed->number = ++c->feed_count;
		list_append(&c->feeds, &r->feed->node);
		send_follow(c, r->feed, false);
	}
	r->feed->users++;
	choose_for(&r->own, r);
	changed(r);
	return true;
}

void chooser_end(struct route *r) {
	struct feed *f = r->feed;
	if (--f->users > 0)
		return;
	send_follow(r->client, f, true);
	list_remove(&f->node);
	listing_clear(&f->listing);
	free(f);
}

static void replace_listing(struct sg_client *c, struct feed *f, bool known) {
	listing_clear(&f->listing);
	f->listing = c->arriving;
	f->known = known;
	c->arriving = (struct listing){0};
	EACH(r, &c->routes, struct route, node) {
		if (r->feed == f)
			changed(r);
	}
}

// The last listing stands until the new gateway's comes, unless that is too old to keep it up.
void feeds_renew(struct sg_client *c, const char *release) {
	listing_clear(&c->arriving);
	c->no_listings[0] = '\0';
	if (!(c->capabilities & LISTINGS))
		FORMAT(c->no_listings,
		       "the gateway of node %s runs release %s, which is too old to say which nodes offer a service: upgrade "
		       "it, or name the nodes",
		       sg_node(c), release);
	EACH(f, &c->feeds, struct feed, node) {
		send_follow(c, f, false);
		if (c->no_listings[0])
			replace_listing(c, f, false);
	}
}

void feeds_take(struct sg_client *c, struct slice payload) {
	// An empty one asks whether the client is reading.
	if (payload.size == 0) {
		session_send(c, FRAME_FOLLOW, payload);
		return;
	}
	bool more, good = listing_add(&c->arriving, payload, &more);
	if (good && more)
		return;
	struct feed *f = good ? feed_of(c, c->arriving.service) : NULL;
	if (f && f->number == c->arriving.number)
		replace_listing(c, f, true);
	listing_clear(&c->arriving);
}
