#include "endpoint.h"

#include <stdlib.h>

// A silent node is passed over after a time that doubles in each round, so that nodes which are only slow get their
// turn.
#define FIRST_PATIENCE SECOND
#define MAX_PATIENCE (16 * SECOND)
#define MIN_ROUND_PAUSE (2 * MILLISECOND)
#define MAX_ROUND_PAUSE (250 * MILLISECOND)
// A service that no node offers is waited for, since the news of it may be on its way.
#define UNLISTED_TIME (3 * SECOND)

struct answer {
	char text[NOTICE_TEXT_BYTES / 2];
	uint64_t cause;
	bool given, final;
};

// A round asks each of the nodes in turn, over one link to the gateway.
struct search {
	struct choices *choices;
	uint64_t gateway_count;
	struct nodes nodes;
	struct answer answers[MAX_NODES]; // the latest from each
	size_t next;
	bool asking;
	bool silence;  // a node was passed over for it in this round
	int64_t since; // the link came up, or a node last answered
	int64_t patience, pause, round_at;
};

void search_begin(struct conn *c, struct choices *choices) {
	if (!(c->search = calloc(1, sizeof *c->search))) {
		conn_end(c, END_ABORTED, "out of memory");
		return;
	}
	c->search->choices = choices;
	c->search->patience = FIRST_PATIENCE;
	c->channel.terms.choosing = true;
}

void search_end(struct conn *c) {
	free(c->search);
	c->search = NULL;
}

static void end_round(struct conn *c, bool final) {
	struct search *s = c->search;
	int64_t now = c->endpoint->now;
	if (final && now >= c->channel.persist_until) {
		channel_end(&c->channel, END_REFUSED, c->channel.obstacle.text);
		return;
	}
	if (s->silence)
		s->patience = MIN(2 * s->patience, MAX_PATIENCE);
	s->silence = false;
	s->pause = MIN(MAX(2 * s->pause, MIN_ROUND_PAUSE), MAX_ROUND_PAUSE);
	s->round_at = now + s->pause;
}

static void begin_round(struct conn *c) {
	struct search *s = c->search;
	struct reason *obstacle = &c->channel.obstacle;
	struct nodes nodes;
	const char *failure = s->choices->list(s->choices, &nodes);
	if (failure) {
		*obstacle = (struct reason){0};
		channel_end(&c->channel, END_REFUSED, failure);
		return;
	}
	for (size_t i = 0; i < nodes.count; i++) {
		if (i >= s->nodes.count || strcmp(nodes.names[i], s->nodes.names[i]) != 0)
			s->answers[i] = (struct answer){0};
		COPY(s->nodes.names[i], nodes.names[i]);
	}
	s->nodes.count = nodes.count;
	s->next = 0;
	if (nodes.count > 0)
		return;
	FORMAT(obstacle->text,
	       "no node offers service %s: start it, or see `seamgate services` for the names and for nodes too old to be "
	       "listed",
	       c->channel.terms.service);
	obstacle->cause = CAUSE_NO_SERVICE;
	end_round(c, c->endpoint->now - s->since >= UNLISTED_TIME);
}

// It is "no node" if none exists, and "no service" if those that do all lack the service.
static uint64_t common_cause(uint64_t a, uint64_t b) {
	if (a == b || b == CAUSE_NO_NODE)
		return a;
	return a == CAUSE_NO_NODE ? b : CAUSE_NONE;
}

static void note_answer(struct conn *c) {
	struct search *s = c->search;
	struct reason *obstacle = &c->channel.obstacle;
	struct answer *latest = &s->answers[s->next++];
	*latest = (struct answer){.cause = obstacle->cause, .given = true, .final = obstacle->code == DETACH_NO_ROUTE};
	COPY(latest->text, obstacle->text);
	s->asking = false;
	s->since = c->endpoint->now;

	bool final = true;
	COPY(obstacle->text, "no node can take it (");
	obstacle->cause = CAUSE_NO_NODE;
	for (size_t i = 0; i < s->nodes.count; i++) {
		const struct answer *a = &s->answers[i];
		text_append(obstacle->text, sizeof obstacle->text, "%s: %s%s", s->nodes.names[i],
		            a->given ? a->text : "not asked yet", i + 1 < s->nodes.count ? "; " : ")");
		final &= a->final;
		obstacle->cause = common_cause(obstacle->cause, a->cause);
	}
	if (s->next == s->nodes.count)
		end_round(c, final);
}

void search_ask_next(struct conn *c) {
	struct search *s = c->search;
	struct endpoint *e = c->endpoint;
	if (!e->gateway)
		return;
	// A link that has failed says nothing of the node that was being asked.
	if (s->gateway_count != e->gateway_count) {
		s->gateway_count = e->gateway_count;
		s->asking = false;
		s->nodes.count = s->next = 0;
		s->round_at = 0;
		s->since = e->now;
	}
	if (s->asking)
		note_answer(c);
	if (s->next == s->nodes.count && e->now >= s->round_at && c->channel.phase == CONNECTING)
		begin_round(c);
	if (c->channel.phase == ENDED)
		return;
	if (s->next == s->nodes.count) {
		endpoint_wake_by(e, s->round_at);
		return;
	}
	// With a new id, nothing that an earlier node did or remembers applies to the channel.
	conn_set_id(c, id_new());
	COPY(c->channel.terms.node, s->nodes.names[s->next]);
	s->asking = true;
	conn_ask(c, e->gateway);
}

void search_tick(struct conn *c) {
	struct search *s = c->search;
	if (s && c->channel.phase != CONNECTING) {
		search_end(c);
	} else if (s && s->asking && c->channel.has_path && c->endpoint->now - c->channel.watch.asked_at >= s->patience) {
		char text[64], length[32];
		text_duration(length, sizeof length, s->patience);
		FORMAT(text, "no answer within %s", length);
		s->silence = true;
		channel_pass_over(&c->channel, text, c->endpoint->now);
	}
}
