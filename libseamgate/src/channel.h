// One end of a channel of records: an ordered, flow-controlled byte stream that outlives its paths.
//
// Frames and the time go in, and frames come out. There is no I/O or clock here.
#pragma once

#include "frame.h"

// ---- terms.c: the payload of Open, Resume and Accept.

enum { KIND_RECORDS = 1 };

// How an instance's gateway can tell that it has gone.
struct proof {
	struct id file, boot;
	bool forwarder;
};

struct terms {
	char node[NAME_BYTES], service[NAME_BYTES], origin[NAME_BYTES], caller[NAME_BYTES];
	struct id instance, channel, token, opener;
	struct proof instance_proof, opener_proof;
	uint64_t generation, kind, record_min, record_max, depth;
	int64_t resume_window;
	bool from_handler, inquiry, one_way, choosing;
};

enum { MAX_TERMS_BYTES = 1024 };

void terms_encode(const struct terms *terms, struct builder *out);
bool terms_parse(struct terms *terms, struct slice list);
bool proof_zero(const struct proof *proof);

// ---- reason.c: the payload of Detach and End.

enum detach_code { DETACH_BROKEN, DETACH_SHED, DETACH_NO_ROUTE };
enum end_code { END_ABORTED, END_FINISHED, END_CLOSED, END_REFUSED, END_UNKNOWN, END_EXPIRED };
enum cause { CAUSE_NONE, CAUSE_NO_SERVICE, CAUSE_NO_NODE };

struct reason {
	uint64_t code, cause;
	bool gone, missed;
	char text[NOTICE_TEXT_BYTES];
};

enum { MAX_REASON_BYTES = NOTICE_TEXT_BYTES + 32 };

struct reason reason_of(uint64_t code, const char *text);
void reason_encode(const struct reason *reason, struct builder *out);
// Reads as far as it can: the zero code is the safe reading of both frames.
void reason_parse(struct reason *reason, struct slice list);

// ---- quota.c: memory that channels share.

#define FLOOR_BYTES (4 * KIB)
#define INITIAL_BYTES (32 * KIB)

struct quota {
	size_t limit_bytes, used_bytes;
};

// One direction's part of a quota.
struct reservation {
	struct quota *quota;
	size_t size_bytes; // the window, or the flight
	size_t held_bytes; // charged to the quota; above size_bytes while a shrink drains
};

size_t reservation_share(const struct reservation *r);
void reservation_resize(struct reservation *r, size_t want_bytes, size_t in_use_bytes);
void reservation_release(struct reservation *r);

// ---- channel.c: paths and endings. flow.c: the two streams. watch.c: what goes by the clock.

enum phase { CONNECTING, FLOWING, RESUMING, ENDED };

// acked <= next <= sent <= written.
struct outgoing {
	struct queue kept; // the bytes from acked on, behind the retained ones
	uint64_t acked;
	uint64_t next; // the first that the present path has not carried
	uint64_t sent; // the first that no path has carried
	uint64_t written, limit;
	size_t retained_bytes; // acknowledged, and kept because the owner may need them back
	bool retaining;
	// The flight changes at most once in a round, which is over when round_end is acknowledged.
	struct reservation flight;
	uint64_t round_end;
	bool limited, slowed;  // in this round, the flight held the writer back; it was halved
	bool cautious;         // it has ever been halved, and now grows slowly
	uint64_t timed_offset; // whose acknowledgement is being timed, or 0
	int64_t timed_at, least_trip, latest_trip;
	bool wanting; // the writer has more than there is room for
	bool probe;
	uint64_t asked_at, starved_at; // next at the last AckNow; limit at the last Starved
	uint64_t urgent_at;            // an offset whose acknowledgement the writer waits for
};

struct incoming {
	struct queue unread;
	struct reservation window;
	uint64_t received;
	uint64_t limit, acked; // as last advertised
	bool ack_due, starved;
};

struct watch {
	bool heard;   // from the far endpoint, since the last tick
	bool waiting; // at the last tick
	int64_t quiet_since, probed_at, asked_at, retry_at, moved_at;
	unsigned failures;
	uint64_t moved_bytes;
};

struct channel {
	// send gives a frame to the present path. take is offered bytes while none are unread, and returns how many it
	// used.
	void (*send)(struct channel *, struct frame *);
	size_t (*take)(struct channel *, struct slice);
	enum phase phase;
	bool opener;
	bool accepted;  // it has flowed
	bool has_path;  // also before the Accept that makes the path usable
	bool confirmed; // the opener has shown that it got the Accept
	struct outgoing out;
	struct incoming in;
	struct watch watch;
	int64_t persist_until; // an Open is repeated until then, although a gateway knows no way
	uint64_t reach_bytes;  // once ENDED: what lies beyond was certainly not delivered
	struct terms terms;
	struct reason obstacle; // why the last path ended
	struct reason ending;
};

// Fails if the quota has no room for the channel's floor. The owner then sets send and take.
bool channel_init(struct channel *c, const struct terms *terms, bool opener, struct quota *quota, struct pool *pool);
// Frees what an ended channel has received and nobody has read.
void channel_release(struct channel *c);

// Has the opener make a new path.
void channel_ask(struct channel *c, int64_t now);
enum admission { ADMITTED, STALE_PATH, WRONG_TOKEN };
// Checks a further Open or Resume at the acceptor.
enum admission channel_admit(const struct channel *c, uint8_t kind, const struct terms *terms);
// Moves the acceptor to the path that the frame made, and answers it.
void channel_attach(struct channel *c, const struct frame *frame, const struct terms *terms, int64_t now);
void channel_receive(struct channel *c, const struct frame *frame, int64_t now);
// Says that the present path is gone.
void channel_detached(struct channel *c, const struct reason *why, int64_t now);
// Gives up the present path, so that the opener makes another.
void channel_detach(struct channel *c, const char *text, int64_t now);
// Gives up on a node that was asked, and tells it so.
void channel_pass_over(struct channel *c, const char *text, int64_t now);
void channel_end(struct channel *c, enum end_code code, const char *text);
void channel_note(struct channel *c, struct slice payload);

// Returns how many more bytes could be sent at once.
size_t channel_room(const struct channel *c);
// What exceeds the room waits beyond the quota, so the writer must keep that small. Without memory, the channel ends.
void channel_write(struct channel *c, const void *bytes, size_t size);
// Drops the retained stream before offset. It fails if that is not between the last one and what is acknowledged.
bool channel_forget(struct channel *c, uint64_t offset);
// Sends whatever is due. Call it after anything that changes the channel.
void channel_transmit(struct channel *c, int64_t now);

static inline bool channel_delivered(const struct channel *c) { return c->out.acked == c->out.written; }

// Sends late acknowledgements and probes, and ends the channel with its resume window. Call it several times in one.
void channel_tick(struct channel *c, int64_t now, bool owner_waits);
// Says, for an operator, what holds the channel up.
void channel_waits_on(const struct channel *c, char *to, size_t capacity);

// Between the files of the channel.
void flow_receive(struct channel *c, const struct frame *frame, int64_t now);
bool flow_restart(struct channel *c, const struct frame *frame, int64_t now);
uint64_t flow_first_limit(struct channel *c);
void flow_halve(struct outgoing *out);
uint64_t flow_bound(const struct outgoing *out);
void watch_back_off(struct channel *c, int64_t now);
