#include "endpoint.h"

// An acceptor that has lost its path first leaves the opener a whole tick to resume. Then it asks at every fourth.
enum { FIRST_TICK = 2, EVERY_TICKS = 4 };

// The question travels as a Resume, which gateways of every release route. It names a service that nobody has, so that
// only the opener or its gateway can answer.
void inquiry_tick(struct conn *c) {
	struct endpoint *e = c->endpoint;
	const struct terms *terms = &c->channel.terms;
	if (c->channel.opener || c->channel.has_path) {
		c->inquiry.idle_ticks = 0;
		return;
	}
	if (++c->inquiry.idle_ticks % EVERY_TICKS != FIRST_TICK || c->inquiry.via || !e->gateway ||
	    id_zero(terms->opener) || c->channel.phase == ENDED)
		return;
	struct terms question = {.inquiry = true,
	                         .channel = terms->channel,
	                         .instance = terms->opener,
	                         .instance_proof = terms->opener_proof,
	                         .opener = e->instance,
	                         .generation = terms->generation};
	COPY(question.node, terms->caller[0] ? terms->caller : terms->origin);
	id_text(terms->channel, question.service);
	uint8_t bytes[MAX_TERMS_BYTES];
	struct builder out = BUILDER(bytes);
	terms_encode(&question, &out);
	c->inquiry.via = e->gateway;
	table_add(&e->gateway->inquiries, &c->inquiry.by_path, link_new_path(e->gateway->link));
	link_send(e->gateway->link,
	          &(struct frame){.kind = FRAME_RESUME, .path = c->inquiry.by_path.key, .payload = built(&out)});
}

static void forget(struct conn *c) {
	table_remove(&c->inquiry.via->inquiries, &c->inquiry.by_path);
	c->inquiry.via = NULL;
}

void inquiry_withdraw(struct conn *c) {
	if (!c->inquiry.via)
		return;
	link_send(c->inquiry.via->link, &(struct frame){.kind = FRAME_DETACH, .path = c->inquiry.by_path.key});
	forget(c);
}

void inquiry_answered(struct conn *c, const struct frame *frame) {
	if (frame->kind != FRAME_END && frame->kind != FRAME_DETACH)
		return;
	forget(c);
	struct reason why;
	reason_parse(&why, frame->payload);
	if (c->channel.has_path)
		return;
	if (frame->kind == FRAME_END && why.gone) {
		channel_receive(&c->channel, frame, c->endpoint->now);
		conn_change(c);
	} else if (frame->kind == FRAME_DETACH && why.missed) {
		// Nothing has arrived on it, so it leaves no grave: a repeated Open starts afresh.
		table_remove(&c->endpoint->accepted, &c->by_id);
		conn_end(c, END_CLOSED, "the accept did not arrive");
	}
}

// An Open that was repeated may have been accepted by two instances. The one whose Accept was lost is told so here.
void inquiry_answer(struct attachment *a, uint64_t path, const struct terms *question) {
	const struct conn *c = endpoint_find(&a->endpoint->opened, question->channel);
	bool mine = id_equal(question->instance, a->endpoint->instance);
	if (mine && (!c || (c->channel.accepted && !id_equal(c->channel.terms.instance, question->opener))))
		attachment_answer(
		    a, FRAME_END, path, 0,
		    &(struct reason){.code = END_UNKNOWN, .gone = true, .text = "the far endpoint has given the channel up"});
	else if (mine && !c->channel.accepted &&
	         (c->channel.terms.generation > question->generation || !c->channel.has_path))
		attachment_answer(a, FRAME_DETACH, path, 0,
		                  &(struct reason){.missed = true, .text = "the accept did not arrive"});
	else
		attachment_answer(a, FRAME_DETACH, path, 0, &(struct reason){.text = "the channel may still resume"});
}
