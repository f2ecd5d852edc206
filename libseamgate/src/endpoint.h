// The channels of one instance, and the finding of paths for them.
//
// Whatever changes a channel only marks it. endpoint_settle then tells its owner and sends what is due, so that
// frames leave in batches, and a channel is never freed under a caller. The time is the one in the endpoint.
#pragma once

#include "channel.h"
#include "link.h"

struct conn;

// What uses a channel.
struct owner {
	// Is offered bytes as they arrive, and returns how many it used. The rest is kept for conn_reoffer.
	size_t (*take)(struct conn *, struct slice);
	void (*note)(struct conn *, struct slice); // may be NULL
	// The channel may have more room, more to read, or another phase.
	void (*changed)(struct conn *);
	// The endpoint has done with a channel that has ended. The owner releases and frees it, now or later.
	void (*ended)(struct conn *);
	// Is called a few times a second, and reports whether the owner waits for the far endpoint.
	bool (*tick)(struct conn *);
};

// Gives the nodes to ask for a target that has several, the best first. It returns NULL, or why there can be none.
struct choices {
	const char *(*list)(struct choices *, struct nodes *);
};

// A link of an endpoint.
struct attachment {
	struct endpoint *endpoint;
	struct link *link;
	struct table paths, inquiries;
	struct id peer;   // on a direct link
	struct node node; // among the direct links that carry this end's own paths
};

struct conn {
	struct channel channel;
	struct endpoint *endpoint;
	const struct owner *owner;
	struct node node, dirty;
	struct entry by_id, by_path;
	struct attachment *via;     // NULL while there is no path
	bool changed;               // and the owner has not heard of it
	bool neighbour, ask_direct; // it could use a direct link
	struct {
		struct attachment *via;
		struct entry by_path;
		unsigned idle_ticks;
	} inquiry;
	struct search *search; // while it asks several nodes
};

struct endpoint {
	// Answers an Open with a conn that conn_init has made. Otherwise it sets the frame's kind, Detach or End, and why.
	struct conn *(*incoming)(struct endpoint *, struct terms *, uint8_t *kind, struct reason *why);
	// If set, is called now and then while a channel to another instance on the node runs through the gateway.
	void (*want_direct)(struct endpoint *, struct id instance);
	struct pool *pool;
	struct id instance;
	struct proof proof;
	char node[NAME_BYTES];
	int64_t resume_window, now;
	int64_t wake_at, tick_at;
	struct node conns, dirty, direct;
	struct table opened, accepted;
	struct attachment *gateway; // or NULL
	uint64_t gateway_count;     // of those attached so far
	struct grave *graves;
	size_t grave_count;
};

// ---- endpoint.c

void endpoint_init(struct endpoint *e, struct pool *pool);
void endpoint_settle(struct endpoint *e);
// Call it when wake_at has come.
void endpoint_tick(struct endpoint *e);
void endpoint_wake_by(struct endpoint *e, int64_t at);
// Every channel must have ended, and been settled.
void endpoint_free(struct endpoint *e);
struct conn *endpoint_find(struct table *index, struct id channel);
// The endpoint remembers how accepted channels ended, for an opener that missed it, and so that a late Open starts none
// afresh.
void endpoint_bury(struct endpoint *e, struct id channel, enum end_code code);
bool endpoint_buried(const struct endpoint *e, struct id channel, enum end_code *code);

// ---- conn.c

// Adds a channel to the endpoint, or says why not.
bool conn_init(struct conn *c, struct endpoint *e, const struct terms *terms, bool opener, struct quota *quota,
               const struct owner *owner, char why[NOTICE_TEXT_BYTES]);
void conn_set_id(struct conn *c, struct id id);
// Has the channel send what is due.
void conn_touch(struct conn *c);
// Has its owner told as well.
void conn_change(struct conn *c);
// What was written goes first, as far as there is room.
void conn_end(struct conn *c, enum end_code code, const char *text);
// Passes the unread bytes to the owner, until it leaves some.
void conn_reoffer(struct conn *c);
// Returns the direct link to the far instance, which shows that it lives, or NULL.
struct attachment *conn_direct_link(const struct conn *c);
static inline bool conn_is_direct(const struct conn *c) { return c->via && !id_zero(c->via->peer); }
void conn_bind(struct conn *c, struct attachment *a, uint64_t path);
void conn_unbind(struct conn *c);
void conn_ask(struct conn *c, struct attachment *way);
void conn_settle(struct conn *c);

// ---- attachment.c

// peer is zero for the gateway. On a direct link, only the end that dialled makes paths.
void attachment_init(struct attachment *a, struct endpoint *e, struct link *link, struct id peer);
void attachment_frame(struct attachment *a, const struct frame *frame);
// Says that the link is gone. If its peer has died, the channels that flowed on it end.
void attachment_end(struct attachment *a, bool died, const char *text);
void attachment_answer(struct attachment *a, uint8_t kind, uint64_t path, uint64_t ack, const struct reason *why);

// ---- inquiry.c: an acceptor's question whether its opener still has the channel.

void inquiry_tick(struct conn *c);
void inquiry_withdraw(struct conn *c);
void inquiry_answered(struct conn *c, const struct frame *frame);
void inquiry_answer(struct attachment *a, uint64_t path, const struct terms *question);

// ---- search.c: an opener's way through several nodes.

void search_begin(struct conn *c, struct choices *choices);
void search_ask_next(struct conn *c);
void search_tick(struct conn *c);
void search_end(struct conn *c);
