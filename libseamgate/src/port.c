#include "client.h"

#include <errno.h>
#include <stdlib.h>

#define HANDSHAKE_TIME (10 * SECOND)
#define MIN_ATTACH_PAUSE MILLISECOND
#define MAX_ATTACH_PAUSE (50 * MILLISECOND)
#define REFUSED_ATTACH_PAUSE SECOND
// What one poll reads of a link. The program then gets it while it is still in the processor's cache.
#define READ_BUDGET_BYTES (128 * KIB)

void session_send(struct sg_client *c, uint8_t kind, struct slice payload) {
	if (session_of(c))
		link_send(&c->gateway->link, &(struct frame){.kind = kind, .payload = payload});
}

// It warns once, since a standby would otherwise do so at each try.
void warn_no_locks(struct sg_client *c, int code) {
	if (c->warned_of_locks)
		return;
	c->warned_of_locks = true;
	client_log(c, SG_LOG_WARNING,
	           "going on without locks: only a running gateway keeps this client's names, and its death is noticed "
	           "late: cannot use the lock file %s/instances.lock: %s",
	           c->dir,
	           code == EBADMSG ? "it is not a Seamgate lock file of format 1; remove it and restart the gateway"
	                           : ERRNO_TEXT(code));
}

struct port *port_dial(struct sg_client *c, const struct introduction *introduction) {
	struct handshake h = {
	    .role = ROLE_CLIENT, .dialler = true, .self = endpoint_of_client(c)->instance, .nonce = {id_new(), id_new()}};
	if (introduction) {
		h.role = ROLE_DIRECT;
		h.dialler = introduction->asked;
		h.expected = introduction->peer;
	}
	struct port *p = pool_get(&c->pool, sizeof *p);
	if (!p)
		return NULL;
	*p = (struct port){.client = c, .deadline = client_now(c) + HANDSHAKE_TIME};
	link_init(&p->link, &c->pool, c->epoll, &h);
	list_append(&c->ports, &p->node);
	c->direct_count += introduction != NULL;
	chores_by(c, p->deadline);
	int code = link_dial(&p->link, c->dir, introduction ? &introduction->ticket : NULL);
	if (code == 0)
		return p;
	port_free(p);
	errno = code;
	return NULL;
}

void port_free(struct port *p) {
	struct sg_client *c = p->client;
	// A library gives up a direct link only when it closes, or on bytes that make no sense.
	if (p->attached && p == c->gateway)
		attachment_end(&p->attachment, false, "the link to the local gateway ended");
	else if (p->attached)
		attachment_end(&p->attachment, p->link.hung_up,
		               p->link.hung_up ? "the far end's process has gone" : "the direct link failed");
	if (p == c->gateway)
		c->gateway = NULL;
	c->direct_count -= p->link.handshake.role == ROLE_DIRECT;
	list_remove(&p->node);
	link_free(&p->link);
	pool_put(&c->pool, p);
}

static void try_again(struct sg_client *c, const char *why, bool refused) {
	if (strcmp(why, c->detached) != 0)
		client_log(c, SG_LOG_WARNING, "cannot reach the gateway; still trying: %s", why);
	COPY(c->detached, why);
	c->refused = refused;
	c->attach_at = client_now(c) + (refused ? REFUSED_ATTACH_PAUSE : c->attach_pause);
	c->attach_pause = MIN(MAX(2 * c->attach_pause, MIN_ATTACH_PAUSE), MAX_ATTACH_PAUSE);
	chores_by(c, c->attach_at);
}

static void dial_gateway(struct sg_client *c) {
	struct endpoint *e = endpoint_of_client(c);
	char why[TEXT_BYTES];
	// At a boot, the gateway's directory may appear after the service has started.
	if (!c->dir_named && e->gateway_count == 0)
		rundir_find(c->dir);
	if ((c->gateway = port_dial(c, NULL)))
		return;
	int code = errno;
	bool barred = code == EACCES || code == EPERM;
	if (barred)
		FORMAT(why, "this user may not attach to the gateway in %s: run as its user, or widen its --socket-mode: %s",
		       c->dir, ERRNO_TEXT(code));
	else
		FORMAT(why, "no gateway answers in %s: start one there with `seamgate run --dir`, or name its directory: %s",
		       c->dir, ERRNO_TEXT(code));
	// A gateway that starts widens its socket's mode only after making it.
	try_again(c, why, barred && e->gateway_count == 0 && c->attach_pause == MAX_ATTACH_PAUSE);
}

void ports_chores(struct sg_client *c) {
	if (!c->gateway && client_now(c) >= c->attach_at)
		dial_gateway(c);
	if (!c->gateway)
		chores_by(c, c->attach_at);
	EACH(p, &c->ports, struct port, node) {
		if (p->attached)
			continue;
		if (client_now(c) >= p->deadline)
			link_end(&p->link, "no answer within 10s");
		else
			chores_by(c, p->deadline);
	}
}

static void wake_holders(struct sg_client *c) {
	EACH(s, &c->services, struct sg_service, node)
		holder_wake(s);
}

// A gateway that answers has made its lock file, if it is of a release that does. It may look for the lock as soon as
// the handshake is over.
static void lock_instance(struct sg_client *c) {
	struct endpoint *e = endpoint_of_client(c);
	int code = instance_lock(&c->locks, c->dir, e->instance, &e->proof);
	if (code)
		warn_no_locks(c, code);
}

static void attached(struct sg_client *c, const struct preamble *peer) {
	struct endpoint *e = endpoint_of_client(c);
	if (e->gateway_count > 1)
		client_log(c, SG_LOG_INFO, "attached to the gateway in %s again", c->dir);
	COPY(e->node, peer->node);
	if (!c->options.resume_window_ns && peer->resume_window >= MILLISECOND)
		e->resume_window = peer->resume_window;
	c->capabilities = peer->capabilities;
	c->detached[0] = '\0';
	c->refused = false;
	c->attach_pause = 0;
	c->attached_at = e->now;
	memset(c->asked, 0, sizeof c->asked); // the last boot may have died with the answers
	feeds_renew(c, peer->release);
	wake_holders(c);
}

static void ended(struct port *p) {
	struct sg_client *c = p->client;
	if (p == c->gateway) {
		char why[TEXT_BYTES];
		FORMAT(why, p->attached ? "the link to the gateway in %s ended: %s" : "attaching to the gateway in %s: %s",
		       c->dir, p->link.why);
		try_again(c, why, p->link.refused);
		offers_forget_link(c);
		wake_holders(c);
	}
	port_free(p);
}

static void take_frame(void *port, const struct frame *frame) {
	struct port *p = port;
	if (frame->path != 0) {
		attachment_frame(&p->attachment, frame);
		return;
	}
	switch (p == p->client->gateway ? frame->kind : 0) {
	case FRAME_OFFERED: holder_offered(p->client, frame->payload); break;
	case FRAME_QUERY: report_send(p->client, frame); break;
	case FRAME_LISTING: feeds_take(p->client, frame->payload); break;
	case FRAME_INTRODUCE: direct_introduced(p->client, frame->payload); break;
	default: break;
	}
}

static void shake(struct port *p) {
	struct sg_client *c = p->client;
	if (p == c->gateway && !p->locked)
		lock_instance(c);
	p->locked = true;
	if (!link_shake(&p->link))
		return;
	p->attached = true;
	attachment_init(&p->attachment, endpoint_of_client(c), &p->link, p->link.handshake.expected);
	if (p == c->gateway)
		attached(c, &p->link.handshake.peer);
}

void port_step(struct port *p, bool read) {
	if (p->link.state == LINK_SHAKING)
		shake(p);
	if (p->link.state == LINK_UP && read)
		link_read(&p->link, READ_BUDGET_BYTES, take_frame, p);
	if (p->link.state == LINK_ENDED)
		ended(p);
}
