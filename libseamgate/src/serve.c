#include "client.h"

#include <stdlib.h>

struct sg_service *service_find(struct sg_client *c, const char *name) {
	EACH(s, &c->services, struct sg_service, node) {
		if (s->state <= HOLDING && strcmp(s->name, name) == 0)
			return s;
	}
	return NULL;
}

int sg_serve(sg_client *c, const char *name, const struct sg_serve_options *options, void *user, sg_service **service) {
	struct sg_serve_options o;
	char checked[NAME_BYTES], why[TEXT_BYTES];
	if (!options_read(&o, sizeof o, SIZE_UP_TO(struct sg_serve_options, mode), options))
		return client_fail(c, SG_EINVAL, BAD_OPTIONS_TEXT);
	if (o.mode < SG_SERVE_PLAIN || o.mode > SG_SERVE_REPLACE)
		return client_fail(c, SG_EINVAL, "the mode is not an sg_serve_mode");
	if (!name_check(checked, slice_of(name ? name : ""), "service", why))
		return client_fail(c, SG_EINVAL, "%s", why);
	if (c->shutting_down)
		return client_fail(c, SG_ECLOSED, "%s", sg_strerror(SG_ECLOSED));
	if (service_find(c, checked))
		return client_fail(c, SG_EINVAL, "this client already handles service %s", checked);
	struct sg_service *s = malloc(sizeof *s);
	if (!s)
		return client_fail(c, SG_ENOMEM, "out of memory");
	*s = (struct sg_service){.client = c,
	                         .user = user,
	                         .mode = (enum sg_serve_mode)o.mode,
	                         .deadline = NEVER,
	                         .claim.hash = hash_text(checked)};
	COPY(s->name, checked);
	handlers_init(&s->handlers, &c->records);
	list_append(&c->services, &s->node);
	c->service_count++;
	holder_wake(s);
	if (service)
		*service = s;
	return 0;
}

int sg_service_shutdown(sg_service *s, int64_t timeout_ns) {
	if (!s)
		return SG_EINVAL;
	holder_leave(s, SG_ESHUTDOWN, deadline_after(client_read_clock(s->client), timeout_ns));
	return 0;
}

void service_free(struct sg_service *s) {
	lockfiles_close(&s->claim.files);
	list_remove(&s->node);
	s->client->service_count--;
	free(s);
}

void services_chores(struct sg_client *c) {
	EACH(s, &c->services, struct sg_service, node) {
		if (s->state == STOPPED && !listed(&s->stopped.node) && list_empty(&s->handlers.callees)) {
			service_free(s);
			continue;
		}
		if (client_now(c) >= s->look_at)
			holder_step(s);
		chores_by(c, s->look_at);
	}
}

struct conn *service_incoming(struct endpoint *e, struct terms *terms, uint8_t *kind, struct reason *why) {
	struct sg_client *c = client_of(e);
	struct sg_service *s = service_find(c, terms->service);
	if (!s || !s->granted) {
		// The Open has crossed with the withdrawal, and the gateway will hold the next for a successor.
		*kind = FRAME_DETACH;
		*why = reason_of(DETACH_BROKEN, "the service is leaving");
		return NULL;
	}
	if (terms->kind == KIND_RECORDS)
		return handlers_accept(&s->handlers, terms, c->capabilities & CALLER_NODE, why->text);
	FORMAT(why->text, "service %s takes calls and messages, not a stream: use Call or Send", s->name);
	return NULL;
}

static int finish(sg_request *q, struct answer_to_call *answer) {
	if (!q)
		return SG_EINVAL;
	struct sg_client *c = client_of(&q->records->endpoint);
	if (q->finished)
		return client_fail(c, SG_EINVAL, "the request has been finished already");
	int code = parts_check(c, answer->parts, answer->count, &answer->size);
	if (code)
		return code;
	return request_finish(q, answer) ? 0 : client_fail(c, SG_ENOMEM, "out of memory");
}

int sg_reply(sg_request *q, const struct iovec *parts, size_t count) {
	return finish(q, &(struct answer_to_call){.parts = parts, .count = count});
}

int sg_reply_lent(sg_request *q, const struct iovec *parts, size_t count, void *user) {
	return finish(q, &(struct answer_to_call){.parts = parts, .count = count, .lent = true, .user = user});
}

int sg_reply_error(sg_request *q, int64_t code, const char *message) {
	struct iovec text = {(void *)message, message ? strnlen(message, WHOLE_BYTES) : 0};
	return finish(q, &(struct answer_to_call){.status = STATUS_FAILED, .code = code, .parts = &text, .count = 1});
}

const char *sg_request_node(const sg_request *q) { return q->finished ? "" : q->callee->caller; }

const char *sg_request_instance(const sg_request *q) { return q->finished ? "" : q->callee->instance; }

int64_t sg_request_timeout_ns(const sg_request *q) {
	if (q->cancelled || q->finished)
		return 0;
	if (q->deadline == NEVER)
		return SG_FOREVER;
	int64_t left = q->deadline - clock_now();
	return MAX(left, 0);
}

void sg_request_set_user(sg_request *q, void *user) {
	if (!q->finished)
		q->user = user;
}
