// The top floor: what the public handles are, and how a poll drives the floors below.
#pragma once

#include "control.h"
#include "presence.h"
#include "record.h"

#include <limits.h>

enum { MAX_BATCH = 256, MAX_DIRECT_LINKS = 64 };

// A link of the client, from its dial on.
struct port {
	struct node node;
	struct sg_client *client;
	struct link link;
	struct attachment attachment;
	bool locked, attached; // the instance's lock has been seen to; the handshake is over
	int64_t deadline;      // of its handshake
};

// A service's listing, for as long as a target with several nodes needs it.
struct feed {
	struct node node;
	char service[NAME_BYTES];
	uint64_t number;
	size_t users;
	bool known;
	struct listing listing;
};

// A short and a long lane for each depth, so that no call waits behind a long one, or behind its own callers.
struct callers {
	struct node node;
	struct choices choices;
	struct route *route;
	uint64_t turn;          // where they start among any nodes
	char first[NAME_BYTES]; // the node that they ask first while it is fit, if any
	struct lane *lanes[2 * (SG_MAX_DEPTH + 1)];
};

enum { MAX_SPREAD = 16 };

// The traffic to one target.
struct route {
	struct node node;
	struct entry by_text;
	struct sg_client *client;
	struct destination to;
	struct sender sender;
	struct node callers; // own, and for SERVICE@* a set for each node
	struct callers own;
	size_t ops;                         // that refer to it
	struct feed *feed;                  // NULL for a target with one node
	struct callers *spread[MAX_SPREAD]; // those that get new calls
	size_t spread_count, calls;
	struct target target;
	char text[TARGET_TEXT_BYTES]; // with no node, if that is the local one
};

// A call, a flush or a shutdown, until the poll after its event.
struct op {
	struct notice notice;
	struct waiter waiter;
	struct sg_client *client;
	struct route *route;
	struct sg_event event;
	struct entry by_id;
	int64_t deadline;
	size_t heap_at; // counted from 1, or 0
	void *pooled;
	char *text;
	// A flush of all targets is made of one for each.
	struct op *whole;
	struct node parts;
	size_t waiting, part_count, undelivered_count;
	char node[NAME_BYTES];
};

enum holding { LOCKING, CONFIRMING, HOLDING, FINISHING, STOPPED };

struct sg_service {
	struct node node;
	struct sg_client *client;
	void *user;
	char name[NAME_BYTES];
	enum sg_serve_mode mode;
	enum holding state;
	int64_t look_at, pause, since, deadline, reminded_at;
	struct claim claim;
	bool follows_lock; // the last holder had one, so no gateway is needed to take the name
	bool wiped;        // the locks are in another file than at the last grant
	bool logged_wait;
	// Links to the gateway are told apart by their number, which is 0 for none.
	uint64_t locked_on, offered_on;
	bool answered, granted; // the offer that stands; any offer so far
	struct offer answer;
	int cause; // why it leaves, once it does
	int status;
	char text[TEXT_BYTES];
	struct notice serving, stopped;
	struct handlers handlers;
};

struct sg_client {
	struct records records;
	struct pool pool;
	int epoll;
	char dir[PATH_MAX];
	bool dir_named;
	struct sg_options options;
	char error[TEXT_BYTES];

	struct node ports;
	struct port *gateway; // NULL between dials
	size_t direct_count;
	struct asking {
		struct id peer;
		int64_t next, pause;
	} asked[MAX_DIRECT_LINKS]; // for direct links
	uint8_t capabilities;      // of the last gateway
	int64_t attached_at, attach_at, attach_pause;
	char detached[TEXT_BYTES]; // why; empty while attached
	bool refused;
	struct lockfiles locks;
	bool warned_of_locks;

	struct quota quota;
	struct node routes, feeds;
	struct table routes_by_text;
	size_t sweep_at;
	uint64_t feed_count;
	struct listing arriving;             // whose last frame has not come
	char no_listings[NOTICE_TEXT_BYTES]; // why the gateway gives none, if so
	size_t unsubmitted_bytes;

	struct table ops_by_id;
	uint64_t last_op;
	size_t op_count;
	struct op **heap; // by deadline
	size_t heap_count, heap_capacity;
	struct node spent_ops;

	struct node services, names;
	size_t service_count;
	struct op *shutdown; // while under way
	int64_t shutdown_deadline;
	bool shutting_down, closed;

	bool armed, woken; // links will ring their sockets; the sockets have been looked at since the links were read
	int64_t sockets_at, chores_at, trim_at;
	unsigned spin_penalty, spins_to_skip;
	struct sg_event batch[MAX_BATCH];
};

static inline struct endpoint *endpoint_of_client(struct sg_client *c) { return &c->records.endpoint; }
static inline struct sg_client *client_of(struct endpoint *e) { return OWNER(e, struct sg_client, records.endpoint); }
static inline int64_t client_now(const struct sg_client *c) { return c->records.endpoint.now; }
// Reads the clock, for a function that the program may call long after its last poll.
static inline int64_t client_read_clock(struct sg_client *c) { return c->records.endpoint.now = clock_now(); }
// Has attaching, names and the like looked at by then.
static inline void chores_by(struct sg_client *c, int64_t at) { c->chores_at = MIN(c->chores_at, at); }

// ---- client.c

// Sets the last error, and returns code.
PRINTF(3) int client_fail(struct sg_client *c, int code, const char *format, ...);
PRINTF(3) void client_log(struct sg_client *c, int level, const char *format, ...);
// Copies the program's options, which may be of an older or a newer release. first_size is that of the first release.
bool options_read(void *to, size_t size, size_t first_size, const void *from);
#define SIZE_UP_TO(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define BAD_OPTIONS_TEXT                                                                                               \
	"the options' size is not their sizeof, or a field is set that this release of the library does not have"
// Checks the program's buffers, and sets their total.
int parts_check(struct sg_client *c, const struct iovec *parts, size_t count, size_t *size);
// Sets the calling user's default run directory. The answer can change as gateways start.
void rundir_find(char dir[PATH_MAX]);

// ---- port.c: links, and what comes on them. direct.c: those to neighbours. report.c: the answer to a Query.

// Returns the number of the link to the gateway, or 0 while detached.
static inline uint64_t session_of(const struct sg_client *c) {
	return c->records.endpoint.gateway ? c->records.endpoint.gateway_count : 0;
}
// Is dropped while detached.
void session_send(struct sg_client *c, uint8_t kind, struct slice payload);
void warn_no_locks(struct sg_client *c, int code);
// Returns NULL and sets errno if it cannot. The introduction is NULL for a link to the gateway.
struct port *port_dial(struct sg_client *c, const struct introduction *introduction);
// May free the port.
void port_step(struct port *p, bool read);
void port_free(struct port *p);
void ports_chores(struct sg_client *c);
void direct_want(struct endpoint *e, struct id peer);
void direct_introduced(struct sg_client *c, struct slice payload);
void report_send(struct sg_client *c, const struct frame *query);

// ---- route.c, and chooser.c for targets with several nodes.

int route_find(struct sg_client *c, const char *text, struct route **route);
// Returns NULL if there is no memory.
struct lane *route_caller(struct route *r, unsigned depth, size_t size);
// Writes the target as an error names it.
void route_name(const struct route *r, char *to, size_t capacity);
void routes_sweep(struct sg_client *c);
void routes_close(struct sg_client *c);
void route_free(struct route *r);
bool callers_idle(const struct callers *cs);
void callers_free(struct callers *cs);
bool chooser_begin(struct route *r);
void chooser_end(struct route *r);
struct callers *chooser_next(struct route *r);
void feeds_renew(struct sg_client *c, const char *release);
void feeds_take(struct sg_client *c, struct slice payload);

// ---- op.c

// route is NULL for one that is made of parts. It then waits for one op_part_done more than it has parts.
int op_new(struct sg_client *c, enum sg_event_type type, struct route *route, int64_t deadline, void *user,
           struct op **op);
sg_op op_name(struct op *op);
void op_free(struct op *op);
// Adds to the whole's verdict.
void op_note_loss(struct op *whole, int status, int cause, const char *text);
void op_part_done(struct op *whole);
// Makes whole wait for a flush of each target.
void op_flush_all(struct op *whole, int64_t deadline);
void ops_expire(struct sg_client *c);
int64_t ops_next_deadline(const struct sg_client *c);

// ---- metadata.c

// Encodes what a parent passes on, with the program's pairs over it.
int metadata_build(struct sg_client *c, struct builder *out, const struct sg_request *parent,
                   const struct sg_pair *pairs, size_t count);

// ---- holder.c: a name's locks and its offer. offers.c: what is remembered of names. serve.c. shutdown.c.

void holder_wake(struct sg_service *s);
void holder_step(struct sg_service *s);
void holder_leave(struct sg_service *s, int cause, int64_t deadline);
void holder_offered(struct sg_client *c, struct slice payload);
// Sends an Offer or a Withdraw.
void offers_send(struct sg_client *c, uint8_t kind, const struct offer *offer);
// Reports whether an answer is to the last offer of that name.
bool offers_answered(struct sg_client *c, const char *name);
// Notes that the gateway has refused a name whose locks were free, or with NULL forgets that.
void offers_note_rival(struct sg_client *c, const char *name, const char *refusal);
// Returns that refusal while its holder may be on its way to a new gateway.
const char *offers_absent_rival(struct sg_client *c, const char *name);
void offers_forget_link(struct sg_client *c);
void offers_free(struct sg_client *c);
// Returns the service that has or wants the name, and is not leaving.
struct sg_service *service_find(struct sg_client *c, const char *name);
struct conn *service_incoming(struct endpoint *e, struct terms *terms, uint8_t *kind, struct reason *why);
void service_free(struct sg_service *s);
void services_chores(struct sg_client *c);
void shutdown_chores(struct sg_client *c);

// ---- poll.c

// Takes every event that waits, for sg_close.
void events_discard(struct sg_client *c);
