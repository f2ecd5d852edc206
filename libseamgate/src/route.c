#include "client.h"

#include <stdlib.h>

// The number of targets at which unused ones are first forgotten.
enum { MIN_SWEEP_ROUTES = 256 };

static struct route *with_text(struct sg_client *c, const char *text) {
	uint64_t hash = hash_text(text);
	for (struct entry *at = NULL; (at = table_find(&c->routes_by_text, hash, at));) {
		struct route *r = OWNER(at, struct route, by_text);
		if (strcmp(r->text, text) == 0)
			return r;
	}
	return NULL;
}

static struct route *add(struct sg_client *c, const struct target *target) {
	struct route *r = calloc(1, sizeof *r);
	if (!r)
		return NULL;
	bool several = target->any || target->nodes.count > 1;
	r->client = c;
	r->target = *target;
	target_text(target, r->text);
	r->to = (struct destination){.records = &c->records,
	                             .quota = &c->quota,
	                             .service = r->target.service,
	                             .node = target->nodes.count == 1 ? r->target.nodes.names[0] : ""};
	r->own.route = r;
	list_init(&r->callers);
	list_append(&r->callers, &r->own.node);
	sender_init(&r->sender, &r->to, several ? &r->own.choices : NULL);
	if (several && !chooser_begin(r)) {
		free(r);
		return NULL;
	}
	list_append(&c->routes, &r->node);
	table_add(&c->routes_by_text, &r->by_text, hash_text(r->text));
	return r;
}

// Both ways to write a local target share one order of messages, also if one was used before the node's name was known.
static struct route *local_route(struct sg_client *c, struct target *target) {
	char text[2 * NAME_BYTES];
	FORMAT(text, "%s@%s", target->service, sg_node(c));
	target->nodes.count = 0;
	struct route *r = with_text(c, target->service);
	return r ? r : with_text(c, text);
}

int route_find(struct sg_client *c, const char *text, struct route **route) {
	if (!text)
		return client_fail(c, SG_EINVAL, "the target is NULL");
	if ((*route = with_text(c, text)))
		return 0;
	struct target target;
	char why[TEXT_BYTES], canonical[TARGET_TEXT_BYTES];
	if (!target_parse(&target, text, why))
		return client_fail(c, SG_EINVAL, "%s", why);
	if (!target.any &&
	    (target.nodes.count == 0 || (target.nodes.count == 1 && strcmp(target.nodes.names[0], sg_node(c)) == 0))) {
		*route = local_route(c, &target);
	} else {
		target_text(&target, canonical);
		*route = with_text(c, canonical);
	}
	if (!*route && !(*route = add(c, &target)))
		return client_fail(c, SG_ENOMEM, "out of memory");
	return 0;
}

void route_name(const struct route *r, char *to, size_t capacity) {
	const char *local = r->target.any || r->target.nodes.count > 0 ? "" : sg_node(r->client);
	text_format(to, capacity, "%s%s%s", r->text, *local ? "@" : "", local);
}

static bool has_open_channel(const struct route *r) {
	EACH(cs, &r->callers, struct callers, node) {
		for (size_t i = 0; i < COUNT(cs->lanes); i++) {
			if (cs->lanes[i] && lane_node(cs->lanes[i])[0])
				return true;
		}
	}
	return false;
}

struct lane *route_caller(struct route *r, unsigned depth, size_t size) {
	struct callers *cs = r->spread_count > 0 ? chooser_next(r) : &r->own;
	struct lane **lane = &cs->lanes[2 * depth + (size > WHOLE_BYTES)];
	if (!*lane) {
		if (!(*lane = malloc(sizeof **lane)))
			return NULL;
		caller_init(*lane, &r->to, r->feed ? &cs->choices : NULL, depth);
	}
	if (cs != &r->own && lane_idle(*lane) && has_open_channel(r))
		(*lane)->continues = true;
	return *lane;
}

bool callers_idle(const struct callers *cs) {
	for (size_t i = 0; i < COUNT(cs->lanes); i++) {
		if (cs->lanes[i] && !lane_idle(cs->lanes[i]))
			return false;
	}
	return true;
}

void callers_free(struct callers *cs) {
	for (size_t i = 0; i < COUNT(cs->lanes); i++)
		free(cs->lanes[i]);
	list_remove(&cs->node);
	if (cs != &cs->route->own)
		free(cs);
}

void route_free(struct route *r) {
	EACH(cs, &r->callers, struct callers, node)
		callers_free(cs);
	if (r->feed)
		chooser_end(r);
	list_remove(&r->node);
	table_remove(&r->client->routes_by_text, &r->by_text);
	free(r);
}

static bool idle(const struct route *r) {
	EACH(cs, &r->callers, struct callers, node) {
		if (!callers_idle(cs))
			return false;
	}
	return r->ops == 0 && lane_idle(&r->sender.lane) && !sender_unflushed(&r->sender) &&
	       !listed(&r->sender.writable.node) && client_now(r->client) >= r->to.successor.until;
}

void routes_sweep(struct sg_client *c) {
	if (c->routes_by_text.count < MAX(c->sweep_at, MIN_SWEEP_ROUTES))
		return;
	EACH(r, &c->routes, struct route, node) {
		if (idle(r))
			route_free(r);
	}
	c->sweep_at = 2 * c->routes_by_text.count;
}

void routes_close(struct sg_client *c) {
	struct why why = {SG_ECLOSED, sg_strerror(SG_ECLOSED)};
	EACH(r, &c->routes, struct route, node) {
		lane_close(&r->sender.lane, why);
		EACH(cs, &r->callers, struct callers, node) {
			for (size_t i = 0; i < COUNT(cs->lanes); i++) {
				if (cs->lanes[i])
					lane_close(cs->lanes[i], why);
			}
		}
	}
}
