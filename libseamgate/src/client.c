#include "client.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define QUOTA_BYTES (256 * MIB)
// Until a gateway names one.
#define DEFAULT_RESUME_WINDOW (60 * SECOND)
enum { MAX_OPTIONS_BYTES = 4096, LONGEST_FILE_NAME = 32 };

const char *sg_version(void) { return SEAMGATE_RELEASE; }

const char *sg_strerror(int code) {
	switch (code) {
	case SG_OK: return "no error";
	case SG_ENOTDELIVERED: return "not delivered";
	case SG_EOUTCOMEUNKNOWN: return "outcome unknown";
	case SG_EREMOTE: return "the service answered with an error";
	case SG_ETIMEDOUT: return "context deadline exceeded";
	case SG_ECANCELED: return "context canceled";
	case SG_ENOSERVICE: return "no such service";
	case SG_ENONODE: return "no such node";
	case SG_ECLOSED: return "the client is closed";
	case SG_ENAMETAKEN: return "the name is taken";
	case SG_EREPLACED: return "another instance has taken the name over";
	case SG_ESHUTDOWN: return "the service has been shut down";
	case SG_EREFUSED: return "refused by the gateway";
	case SG_EINVAL: return "invalid argument";
	case SG_ETOOLARGE: return "message too large";
	case SG_ETOODEEP: return "calls nested too deeply";
	case SG_EAGAIN: return "a queue is full";
	case SG_ENOMEM: return "out of memory";
	case SG_ESYSTEM: return "a system call failed";
	default: return "unknown error";
	}
}

int client_fail(struct sg_client *c, int code, const char *format, ...) {
	char text[TEXT_BYTES]; // an argument may be the last error
	va_list args;
	va_start(args, format);
	(void)vsnprintf(text, sizeof text, format, args);
	va_end(args);
	COPY(c->error, text);
	return code;
}

void client_log(struct sg_client *c, int level, const char *format, ...) {
	if (!c->options.log)
		return;
	char text[TEXT_BYTES];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(text, sizeof text, format, args);
	va_end(args);
	c->options.log(c->options.log_user, level, text);
}

const char *sg_last_error(const sg_client *c) { return c->error; }

const char *sg_node(const sg_client *c) { return c->records.endpoint.node; }

bool options_read(void *to, size_t size, size_t first_size, const void *from) {
	memset(to, 0, size);
	if (!from)
		return true;
	size_t given = *(const size_t *)from;
	if (given < first_size || given > MAX_OPTIONS_BYTES)
		return false;
	for (size_t i = size; i < given; i++) {
		if (((const uint8_t *)from)[i])
			return false;
	}
	memcpy(to, from, MIN(size, given));
	return true;
}

int parts_check(struct sg_client *c, const struct iovec *parts, size_t count, size_t *size) {
	*size = 0;
	if (count > SG_MAX_PARTS || (count > 0 && !parts))
		return client_fail(c, SG_EINVAL, "give an array of at most %d parts", SG_MAX_PARTS);
	for (size_t i = 0; i < count; i++) {
		if (!parts[i].iov_base && parts[i].iov_len > 0)
			return client_fail(c, SG_EINVAL, "part %zu has %zu bytes and no address", i, parts[i].iov_len);
		*size += MIN(parts[i].iov_len, SIZE_MAX - *size);
	}
	if (*size > SG_MAX_MESSAGE_BYTES)
		return client_fail(c, SG_ETOOLARGE,
		                   "message too large: it has %zu bytes and the limit is %d (64 MiB); split it", *size,
		                   SG_MAX_MESSAGE_BYTES);
	return 0;
}

// It is made absolute, since a daemon changes its directory.
static int settle_dir(struct sg_client *c, const char *dir) {
	if (!dir || !*dir)
		dir = secure_getenv("SEAMGATE_DIR");
	if (!(c->dir_named = dir && *dir)) {
		rundir_find(c->dir);
		return 0;
	}
	if (*dir != '/' && !getcwd(c->dir, sizeof c->dir))
		return SG_ESYSTEM;
	text_append(c->dir, sizeof c->dir, "%s%s", *dir == '/' ? "" : "/", dir);
	return strlen(c->dir) + LONGEST_FILE_NAME < sizeof c->dir ? 0 : SG_EINVAL;
}

static void init(struct sg_client *c, struct id instance) {
	struct endpoint *e = endpoint_of_client(c);
	endpoint_init(e, &c->pool);
	e->instance = instance;
	e->incoming = service_incoming;
	e->want_direct = c->options.flags & SG_RELAY_ONLY ? NULL : direct_want;
	e->resume_window =
	    c->options.resume_window_ns ? MIN(c->options.resume_window_ns, NEVER / 4) : DEFAULT_RESUME_WINDOW;
	struct node *lists[] = {&c->records.ready,
	                        &c->records.spent_requests,
	                        &c->records.spent_callees,
	                        &c->ports,
	                        &c->routes,
	                        &c->feeds,
	                        &c->spent_ops,
	                        &c->services,
	                        &c->names};
	for (size_t i = 0; i < COUNT(lists); i++)
		list_init(lists[i]);
	c->quota.limit_bytes = QUOTA_BYTES;
	c->trim_at = NEVER;
	FORMAT(c->detached, "the gateway in %s has not answered yet", c->dir);
	client_read_clock(c);
}

int sg_open(const struct sg_options *options, sg_client **client) {
	struct sg_options o;
	if (!client)
		return SG_EINVAL;
	*client = NULL;
	if (!options_read(&o, sizeof o, SIZE_UP_TO(struct sg_options, log_user), options) ||
	    o.flags & ~(uint64_t)SG_RELAY_ONLY || (o.resume_window_ns != 0 && o.resume_window_ns < MILLISECOND))
		return SG_EINVAL;
	struct id instance = id_new();
	if (id_zero(instance))
		return SG_ESYSTEM;
	struct sg_client *c = calloc(1, sizeof *c);
	if (!c)
		return SG_ENOMEM;
	c->options = o;
	c->options.dir = NULL;
	int code = settle_dir(c, o.dir);
	if (code == 0 && (c->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
		code = SG_ESYSTEM;
	if (code) {
		free(c);
		return code;
	}
	init(c, instance);
	*client = c;
	return 0;
}

void sg_close(sg_client *c) {
	if (!c)
		return;
	struct endpoint *e = endpoint_of_client(c);
	c->closed = true;
	c->options.log = NULL;
	client_read_clock(c);
	routes_close(c);
	EACH(s, &c->services, struct sg_service, node) {
		holder_leave(s, SG_ECLOSED, NEVER);
		handlers_abandon(&s->handlers);
	}
	sg_submit(c);
	EACH(s, &c->services, struct sg_service, node)
		handlers_finish_all(&s->handlers);
	if (c->shutdown)
		op_part_done(c->shutdown);
	events_discard(c);
	EACH(s, &c->services, struct sg_service, node)
		service_free(s);
	EACH(p, &c->ports, struct port, node)
		port_free(p);
	EACH(r, &c->routes, struct route, node)
		route_free(r);
	// From here on the instance counts as gone, so nothing may speak for it any more.
	lockfiles_close(&c->locks);
	offers_free(c);
	listing_clear(&c->arriving);
	table_free(&c->routes_by_text);
	table_free(&c->ops_by_id);
	endpoint_free(e);
	pool_free(&c->pool);
	close(c->epoll);
	free(c->heap);
	free(c);
}
