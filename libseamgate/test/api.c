// Cases on the public header, with several clients in one thread. Usage: api CASE DIR_A DIR_B
//
// The directories are those of nodes a and b, and Go serves "go" on b.
#include "check.h"

#include <poll.h>
#include <seamgate.h>
#include <stdbool.h>
#include <string.h>

#define MILLISECOND INT64_C(1000000)
#define TEXT(text) &(struct iovec){(char *)(text), strlen(text)}, 1

static const char *dir_a, *dir_b;

// A client's latest event is held until a case asks for it, and the client is frozen meanwhile.
static struct party {
	sg_client *client;
	const struct sg_event *held;
	bool echoes;
} parties[4];
static int party_count;

static struct party *join(const char *dir) {
	struct party *p = &parties[party_count++];
	CHECK(sg_open(&(struct sg_options){.size = sizeof(struct sg_options), .dir = dir}, &p->client) == 0);
	return p;
}

static void turn(void) {
	struct pollfd fds[4] = {0};
	int timeout = 1000;
	for (int i = 0; i < party_count; i++) {
		struct party *p = &parties[i];
		fds[i].fd = -1;
		if (p->held || !p->client)
			continue;
		if (sg_poll(p->client, &p->held, 1) == 0)
			p->held = NULL;
		int wait = p->held || sg_arm(p->client) ? 0 : sg_timeout_ms(p->client);
		if (p->held && p->echoes && p->held->request) {
			CHECK(sg_reply(p->held->request, &(struct iovec){(void *)p->held->data, p->held->size}, 1) == 0);
			p->held = NULL;
		}
		if (wait >= 0 && wait < timeout)
			timeout = wait;
		fds[i] = (struct pollfd){sg_fd(p->client), POLLIN, 0};
	}
	poll(fds, (nfds_t)party_count, timeout);
}

// The event is valid until the next turn.
static const struct sg_event *await(struct party *p, int type, int status) {
	while (!p->held)
		turn();
	const struct sg_event *e = p->held;
	p->held = NULL;
	if (e->type != type || e->status != status)
		fprintf(stderr, "event %d, status %d, where %d, %d was due: %s\n", e->type, e->status, type, status, e->text);
	CHECK(e->type == type && e->status == status);
	return e;
}

static sg_service *offer(struct party *p, int mode) {
	sg_service *s;
	CHECK(sg_serve(p->client, "c", &(struct sg_serve_options){sizeof(struct sg_serve_options), mode}, p, &s) == 0);
	return s;
}

static struct party *server(const char *dir, bool echoes) {
	struct party *p = join(dir);
	offer(p, SG_SERVE_PLAIN);
	CHECK(await(p, SG_EVENT_SERVING, SG_OK)->user == p);
	p->echoes = echoes;
	return p;
}

static bool says(const struct sg_event *e, const char *text) {
	return e->size == strlen(text) && memcmp(e->data, text, e->size) == 0;
}

static void call(struct party *p, const char *target, const char *text) {
	CHECK(sg_call(p->client, target, TEXT(text), NULL, (void *)text, NULL) == 0);
}

static void sizes(void) {
	server(dir_b, true);
	struct party *callers[] = {join(dir_a), join(dir_b)};
	const size_t all[] = {0, 1, 16384, 16385, 66560, 1 << 20, SG_MAX_MESSAGE_BYTES};
	uint32_t *words = malloc(SG_MAX_MESSAGE_BYTES);
	char *bytes = (char *)words;
	for (uint32_t i = 0; i < SG_MAX_MESSAGE_BYTES / 4; i++)
		words[i] = i;
	for (size_t i = 0; i < 4 * sizeof all / sizeof *all; i++) {
		struct party *p = callers[i % 2];
		const char *target = i / 2 % 2 ? "go@b" : "c@b";
		size_t size = all[i / 4];
		struct iovec parts[] = {{bytes, size / 3}, {NULL, 0}, {bytes + size / 3, size - size / 3}};
		CHECK(sg_call(p->client, target, parts, 3, NULL, NULL, NULL) == 0);
		const struct sg_event *e = await(p, SG_EVENT_REPLY, SG_OK);
		CHECK(e->size == size && memcmp(e->data, bytes, size) == 0 && strcmp(e->node, "b") == 0);
		CHECK(sg_send(p->client, target, parts, 3, NULL) == 0 &&
		      sg_flush(p->client, NULL, SG_FOREVER, NULL, NULL) == 0);
		CHECK(await(p, SG_EVENT_FLUSHED, SG_OK)->handled == 1);
	}
	CHECK(sg_call(callers[0]->client, "c@b", (struct iovec[]){{bytes, SG_MAX_MESSAGE_BYTES}, {bytes, 1}}, 2, NULL, NULL,
	              NULL) == SG_ETOOLARGE);
	free(words);
}

static void later_replies(void) {
	struct party *s = server(dir_b, false), *c = join(dir_a);
	static char big[100000], into[8];
	struct sg_pair pairs[] = {{"trace", 5, "old", 3}, {"trace", 5, "7", 1}}, pair;
	struct sg_call_options options = {.size = sizeof options,
	                                  .timeout_ns = 600000 * MILLISECOND,
	                                  .metadata = pairs,
	                                  .metadata_count = 2,
	                                  .reply_buffer = into,
	                                  .reply_capacity = sizeof into};
	CHECK(sg_call(c->client, "c@b", TEXT("first"), &options, NULL, NULL) == 0);
	call(c, "c@b", "second");
	call(c, "c@b", "third");
	sg_request *first = await(s, SG_EVENT_CALL, SG_OK)->request, *second = await(s, SG_EVENT_CALL, SG_OK)->request,
	           *third = await(s, SG_EVENT_CALL, SG_OK)->request;
	CHECK(strcmp(sg_request_node(first), "a") == 0 && strlen(sg_request_instance(first)) == 32);
	CHECK(sg_request_metadata(first, 0, &pair) && *pair.value == '7' && !sg_request_metadata(first, 1, &pair));
	CHECK(sg_request_timeout_ns(first) > 0 && sg_request_timeout_ns(second) == SG_FOREVER);

	CHECK(sg_reply_error(third, -7, "no") == 0 && sg_reply(third, NULL, 0) == SG_EINVAL);
	const struct sg_event *e = await(c, SG_EVENT_REPLY, SG_EREMOTE);
	CHECK(e->code == -7 && says(e, "no") && strcmp(e->text, "c@b: no") == 0 && strcmp(e->user, "third") == 0);
	CHECK(sg_reply_lent(second, &(struct iovec){big, sizeof big}, 1, big) == 0);
	CHECK(await(s, SG_EVENT_RELEASED, SG_OK)->user == big && await(c, SG_EVENT_REPLY, SG_OK)->size == sizeof big);

	// Go answers this with an error that holds the caller's node and metadata.
	CHECK(sg_call(s->client, "go", TEXT("describe"), &(struct sg_call_options){.size = sizeof options, .parent = first},
	              NULL, NULL) == 0);
	e = await(s, SG_EVENT_REPLY, SG_EREMOTE);
	CHECK(e->code == 42 && says(e, "b map[trace:7] true"));
	CHECK(sg_reply(first, TEXT("done")) == 0);
	e = await(c, SG_EVENT_REPLY, SG_OK);
	CHECK(e->data == into && says(e, "done"));
}

static void cancellation(void) {
	struct party *s = server(dir_b, false), *c = join(dir_a);
	sg_op op;
	CHECK(sg_call(c->client, "c@b", TEXT("never sent"), NULL, NULL, &op) == 0 && sg_cancel(c->client, op) == 1);
	CHECK(await(c, SG_EVENT_REPLY, SG_ENOTDELIVERED)->cause == SG_ECANCELED && sg_cancel(c->client, op) == 0);
	CHECK(sg_call(c->client, "c@b", TEXT("sent"), NULL, NULL, &op) == 0);
	const struct sg_event *e = await(s, SG_EVENT_CALL, SG_OK);
	sg_request *q = e->request;
	CHECK(says(e, "sent") && sg_cancel(c->client, op) == 1);
	sg_request_set_user(q, &op);
	CHECK(strcmp(await(c, SG_EVENT_REPLY, SG_EOUTCOMEUNKNOWN)->text, "c@b: outcome unknown: context canceled") == 0);
	CHECK(await(s, SG_EVENT_CANCELLED, SG_OK)->user == &op && sg_request_timeout_ns(q) == 0 &&
	      sg_reply(q, TEXT("late")) == 0);

	// The service is closed with a call and a message in its hands.
	call(c, "c@b", "kept");
	await(s, SG_EVENT_CALL, SG_OK);
	CHECK(sg_send(c->client, "c@b", TEXT("kept"), NULL) == 0);
	await(s, SG_EVENT_MESSAGE, SG_OK);
	for (int i = 0; i < 20; i++)
		CHECK(sg_flush(c->client, "c@b", (i * 7 % 20 + 1) * MILLISECOND, NULL, NULL) == 0);
	for (int i = 0; i < 20; i++)
		CHECK(await(c, SG_EVENT_FLUSHED, SG_EOUTCOMEUNKNOWN)->cause == SG_ETIMEDOUT);
	sg_close(s->client);
	s->client = NULL;
	await(c, SG_EVENT_REPLY, SG_EOUTCOMEUNKNOWN);
	CHECK(sg_flush(c->client, "c@b", SG_FOREVER, NULL, NULL) == 0 &&
	      await(c, SG_EVENT_FLUSHED, SG_EOUTCOMEUNKNOWN)->handled == 0);
}

static void refusals(void) {
	struct party *c = join(dir_a), *lonely = join("/nonexistent/seamgate");
	struct {
		struct sg_call_options known;
		int64_t newer;
	} options = {{.size = sizeof options, .timeout_ns = 20 * MILLISECOND}, 1};
	CHECK(sg_call(c->client, "c@b,b", NULL, 0, NULL, NULL, NULL) == SG_EINVAL &&
	      strstr(sg_last_error(c->client), "it names node b twice"));
	CHECK(sg_call(c->client, "c", NULL, 0, &options.known, NULL, NULL) == SG_EINVAL);
	options.newer = 0;
	CHECK(sg_attach(lonely->client, 0) == SG_ETIMEDOUT &&
	      sg_call(lonely->client, "c", NULL, 0, &options.known, NULL, NULL) == 0);
	const struct sg_event *e = await(lonely, SG_EVENT_REPLY, SG_ENOTDELIVERED);
	CHECK(e->cause == SG_ETIMEDOUT && strstr(e->text, "no gateway answers in /nonexistent"));
	call(c, "absent@b", "");
	CHECK(await(c, SG_EVENT_REPLY, SG_ENOTDELIVERED)->cause == SG_ENOSERVICE);
	CHECK(sg_send(c->client, "c@nowhere", NULL, 0, NULL) == 0);
	int code;
	while ((code = sg_send(c->client, "c@nowhere", NULL, 0, NULL)) == 0) {
	}
	CHECK(code == SG_EAGAIN && await(c, SG_EVENT_WRITABLE, SG_OK) &&
	      sg_send(c->client, "c@nowhere", NULL, 0, NULL) == SG_ENOTDELIVERED);
	CHECK(sg_flush(c->client, NULL, SG_FOREVER, NULL, NULL) == 0 &&
	      await(c, SG_EVENT_FLUSHED, SG_ENOTDELIVERED)->cause == SG_ENONODE);
	CHECK(sg_shutdown(c->client, SG_FOREVER, c) == 0 && await(c, SG_EVENT_SHUTDOWN, SG_OK)->user == c);
	CHECK(sg_call(c->client, "c", NULL, 0, NULL, NULL, NULL) == SG_ECLOSED);
}

static void names(void) {
	struct party *old = server(dir_b, false), *next = join(dir_b), *c = join(dir_a);
	offer(next, SG_SERVE_PLAIN);
	await(next, SG_EVENT_STOPPED, SG_ENAMETAKEN);
	offer(next, SG_SERVE_STANDBY);
	CHECK(sg_send(c->client, "c@b", TEXT("1"), NULL) == 0);
	sg_request *held = await(old, SG_EVENT_MESSAGE, SG_OK)->request;
	CHECK(sg_send(c->client, "c@b", TEXT("2"), NULL) == 0 && sg_flush(c->client, "c@b", SG_FOREVER, NULL, NULL) == 0);
	CHECK(sg_shutdown(old->client, SG_FOREVER, NULL) == 0);
	// The standby tries many times meanwhile.
	CHECK(sg_flush(c->client, "c@b", 300 * MILLISECOND, NULL, NULL) == 0 &&
	      await(c, SG_EVENT_FLUSHED, SG_EOUTCOMEUNKNOWN));
	CHECK(!next->held && sg_reply(held, NULL, 0) == 0);
	CHECK(await(old, SG_EVENT_STOPPED, SG_OK)->cause == SG_ESHUTDOWN);
	await(old, SG_EVENT_SHUTDOWN, SG_OK);
	await(next, SG_EVENT_SERVING, SG_OK);
	const struct sg_event *e = await(next, SG_EVENT_MESSAGE, SG_OK);
	CHECK(says(e, "2") && sg_reply(e->request, NULL, 0) == 0 && await(c, SG_EVENT_FLUSHED, SG_OK)->handled == 2);

	call(c, "c@b", "begun");
	held = await(next, SG_EVENT_CALL, SG_OK)->request;
	struct party *last = join(dir_b);
	sg_service *service = offer(last, SG_SERVE_REPLACE);
	await(last, SG_EVENT_SERVING, SG_OK);
	CHECK(sg_reply(held, TEXT("old")) == 0 && says(await(c, SG_EVENT_REPLY, SG_OK), "old"));
	CHECK(await(next, SG_EVENT_STOPPED, SG_OK)->cause == SG_EREPLACED);
	call(c, "c@b", "abandoned");
	held = await(last, SG_EVENT_CALL, SG_OK)->request;
	CHECK(sg_service_shutdown(service, 0) == 0 &&
	      strstr(await(last, SG_EVENT_STOPPED, SG_EOUTCOMEUNKNOWN)->text, "abandoned 1 running handler"));
	await(c, SG_EVENT_REPLY, SG_EOUTCOMEUNKNOWN);
	CHECK(sg_reply(held, NULL, 0) == 0);
}

static const char *answering_node(struct party *c, const char *target) {
	call(c, target, "");
	return await(c, SG_EVENT_REPLY, SG_OK)->node;
}

static void several_nodes(void) {
	server(dir_b, true);
	struct party *c = join(dir_a);
	CHECK(*answering_node(c, "c@nowhere, a,b") == 'b' && *answering_node(c, "c@*") == 'b');
	struct party *a = server(dir_a, true);
	while (*answering_node(c, "c@nowhere,a,b") != 'a') {
	}
	while (*answering_node(c, "c@*") != 'a') {
	}
	while (*answering_node(c, "c@*") != 'b') {
	}
	CHECK(sg_shutdown(a->client, SG_FOREVER, NULL) == 0);
	await(a, SG_EVENT_STOPPED, SG_OK);
	for (int i = 0; i < 10; i++)
		CHECK(*answering_node(c, i % 2 ? "c@*" : "c@nowhere,a,b") == 'b');
}

static void nesting(void) {
	struct party *s = server(dir_b, false);
	call(s, "c", "");
	int depth = 0;
	while (sg_call(s->client, "c", NULL, 0,
	               &(struct sg_call_options){.size = sizeof(struct sg_call_options),
	                                         .parent = await(s, SG_EVENT_CALL, SG_OK)->request},
	               NULL, NULL) == 0)
		depth++;
	CHECK(depth == SG_MAX_DEPTH && strstr(sg_last_error(s->client), "nested too deeply"));
}

int main(int argc, char **argv) {
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {{"sizes", sizes},
	             {"later-replies", later_replies},
	             {"cancellation", cancellation},
	             {"refusals", refusals},
	             {"names", names},
	             {"several-nodes", several_nodes},
	             {"nesting", nesting}};
	CHECK(argc == 4);
	dir_a = argv[2];
	dir_b = argv[3];
	size_t i = 0;
	while (strcmp(cases[i].name, argv[1]) != 0)
		CHECK(++i < sizeof cases / sizeof *cases);
	cases[i].run();
	while (party_count > 0)
		sg_close(parties[--party_count].client);
	memset(parties, 0, sizeof parties); // so that what is left counts as leaked
	return 0;
}
