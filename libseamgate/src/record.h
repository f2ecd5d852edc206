// Calls and one-way messages as records on channels, and what each loss of a channel means for them.
//
// A lane sends to one target, over channels that it opens when needed. A service's handlers take records, and mark
// on each channel where they stopped when the service leaves. Nothing here calls the program: news waits in a queue.
#pragma once

#include "endpoint.h"
#include "seamgate.h"

enum notice_kind {
	NOTICE_OP,
	NOTICE_WRITABLE,
	NOTICE_SERVING,
	NOTICE_STOPPED,
	NOTICE_CALL,
	NOTICE_MESSAGES,
	NOTICE_CANCELLED,
	NOTICE_RELEASED
};

// A place in the queue of what the program has yet to hear. It lies in what it is about.
struct notice {
	struct node node;
	enum notice_kind kind;
};

struct records {
	struct endpoint endpoint;
	struct node ready;                         // notices
	struct node spent_requests, spent_callees; // the last batch of events may still point to them
};

static inline void notice_post(struct records *r, struct notice *notice, enum notice_kind kind) {
	notice->kind = kind;
	if (!listed(&notice->node))
		list_append(&r->ready, &notice->node);
}

// ---- parser.c

enum { HEADER_BYTES = 24, MIN_RECORD_VERSION = 1, MAX_RECORD_VERSION = 2 };
// The largest body that follows its header directly. A longer one comes in pieces.
enum { WHOLE_BYTES = 16 << 10 };

enum record_type {
	RECORD_CALL = 1,
	RECORD_REPLY,
	RECORD_MESSAGE,
	RECORD_PIECE,
	RECORD_ABORT,
	RECORD_SYNC,
	RECORD_HANDLED,
	RECORD_LEFT,
	RECORD_METADATA
};
enum { STATUS_OK, STATUS_FAILED, STATUS_REFUSED, STATUS_NOT_BEGUN, STATUS_DROPPED, STATUS_EXPECTED = 1 };

// value is the timeout of a Call, the code of a Reply, or the offset of a Handled.
struct header {
	uint8_t type, status;
	size_t length;
	uint64_t id, value;
};

void header_encode(const struct header *h, uint8_t to[HEADER_BYTES]);
static inline bool header_long(const struct header *h) { return h->type != RECORD_PIECE && h->length > WHOLE_BYTES; }

// Record version 2 has marks, metadata and error codes.
static inline bool has_version_2(const struct conn *c) { return c->channel.terms.record_max >= 2; }

struct parser;
enum verdict { TAKE, WAIT, UNEXPECTED, NO_MEMORY };

struct consumer {
	// Sets where the body goes; NULL discards it. After WAIT it is asked again at the next feed.
	enum verdict (*admit)(struct parser *, const struct header *, uint8_t **body);
	void (*complete)(struct parser *, const struct header *);
	// A long record that was admitted will not be completed.
	void (*abort)(struct parser *);
};

// A record whose body is arriving.
struct partial {
	struct header header;
	uint8_t *body;
	size_t filled;
	bool active;
};

struct parser {
	uint8_t head[HEADER_BYTES];
	size_t head_filled;
	struct partial whole, pieces, *into;
	size_t left_bytes; // that into takes next
	uint64_t offset;   // of the next byte in the stream
	char error[96];    // once set, nothing more is parsed
};

// Returns how much it has used. A record that had to wait may have nothing behind it, so no bytes can make progress
// too.
size_t parser_feed(struct parser *p, struct slice bytes, const struct consumer *consumer);
// Stops filling the body of the record with that id.
void parser_discard(struct parser *p, uint64_t id);

// ---- writer.c: puts records on a channel as room appears. Until then they can be withdrawn.

struct item {
	struct node node;
	struct header header;
	const struct iovec *parts;
	struct slice metadata;
	int64_t deadline; // or NEVER
	bool from_handler, started;
	size_t written_bytes, part, part_offset;
	uint64_t start_offset, end_offset; // in the stream
};

struct writer {
	void (*written)(struct writer *, struct item *); // the channel has the whole record
	bool (*full)(struct writer *);                   // if set: no further record may begin, though there is room
	bool ordered;                                    // short records do not pass long ones
	struct node quick, bulk;
	size_t quick_bytes; // written since bulk last had its turn
	uint64_t last_id;
};

void writer_init(struct writer *w, void (*written)(struct writer *, struct item *));
static inline bool writer_idle(const struct writer *w) { return list_empty(&w->quick) && list_empty(&w->bulk); }
void writer_push(struct writer *w, struct item *it);
// Moves a list of items ahead of those that wait. A long one that is begun keeps its place.
void writer_push_first(struct writer *w, struct node *items);
struct item *writer_pop(struct writer *w);
// Returns the long record that is partly written, or NULL.
struct item *writer_begun(const struct writer *w);
void writer_pump(struct writer *w, struct conn *c);
void item_rewind(struct item *it);
// Takes back what the channel has of a record, which can then go elsewhere.
void item_abort(struct item *it, struct conn *c);
// Writes a short record at once, past the queues.
void record_write(struct conn *c, const struct header *h, const struct iovec *parts, struct slice metadata);
void parts_gather(uint8_t *to, const struct iovec *parts, size_t size);

// ---- lane.c: the channels to one target. caller.c and sender.c: its two kinds.

struct why {
	int cause;
	const char *text;
};

// A call or a message, as the program gave it.
struct submission {
	const struct iovec *parts;
	size_t count, size;
	struct slice metadata;
	int64_t deadline;
	bool from_handler;
	void *reply_buffer;
	size_t reply_capacity;
};

struct outcome {
	int status;
	struct why why;
	const char *node;
	int64_t code;
	uint64_t handled;
	struct slice data;
	void *pooled; // holds the data, and is the waiter's to free
};

// Hears of a call's or a flush's outcome, once. done must not touch the lane.
struct waiter {
	void (*done)(struct waiter *, const struct outcome *);
	struct work *work;
};

// A call, a message or a flush in a lane.
struct work {
	struct item item;
	struct lane *lane;
	struct waiter *waiter; // NULL for a message, and for a call that was cancelled
	struct leg *leg;       // on which a call awaits its reply
	struct entry by_id;
	uint8_t *reply_buffer, *reply_pooled;
	size_t reply_capacity;
	uint64_t covers; // a flush that is written waits for so many messages
	struct iovec parts[];
};

// Remembers that a target's instance has left, and said that another will come.
struct successor {
	struct id leaver;
	int64_t until;
	uint64_t departures;
};

// What the lanes to one target share.
struct destination {
	struct records *records;
	struct quota *quota;
	const char *service, *node; // node is empty for the local one, and for several
	struct successor successor;
};

// One channel of a lane.
struct leg {
	struct conn conn;
	struct node node;
	struct lane *lane;
	struct parser parser;
	bool begun;          // records may go on it
	bool review;         // it was opened to look for a better node
	bool left;           // its instance has sent its mark
	uint64_t departures; // the successor's count when it was opened
	// Of calls. A cancelled one stays pending, since it is answered too.
	struct node pending;
	struct table by_id;
	size_t cancelled;
	uint64_t generation; // of the path that has carried the cancellations
	// Of messages.
	uint64_t written_count, handled_count;
	bool moving; // it gets no further message, and is given up once none is in flight
};

struct lane_kind {
	struct consumer consumer;
	void (*written)(struct writer *, struct item *);
	void (*flowing)(struct leg *); // the channel has changed, and has a path
	// Settles what was written on a channel that has ended. It reports whether what waits may go on another.
	bool (*lost)(struct leg *, struct why);
	// Fails a list of records that were never written whole.
	void (*unsent)(struct lane *, struct node *items, struct why);
};

// While a lane's channel has no path, its instance may be gone. So work that waits has a candidate opened beside it,
// and goes to whichever flows first.
struct lane {
	const struct lane_kind *kind;
	struct destination *to;
	struct choices *choices; // NULL for a target with one node
	unsigned depth;
	struct writer writer;
	struct node legs; // these two, and those that only await answers
	struct leg *current, *candidate;
	int64_t candidate_at, review_at, used_at;
	bool used;      // since the last tick
	bool continues; // the next channel takes over from an open one, so a drain lets it through
	size_t calls;   // that wait or are in flight
};

void lane_init(struct lane *l, const struct lane_kind *kind, struct destination *to, struct choices *choices);
// Takes a copy of the submission, and of its bytes if asked to. It returns NULL if there is no memory.
struct work *work_new(struct lane *l, enum record_type type, const struct submission *s, bool copy);
// Tells the waiter, if there is one.
void work_tell(struct work *w, struct outcome outcome);
void work_free(struct work *w);
struct outcome failure(int status, struct why why);
void lane_submit(struct lane *l, struct work *w);
// Takes back a record that has not been written whole.
void lane_withdraw(struct lane *l, struct work *w);
// Writes nothing more on the current channel, which ends with its last answer.
void lane_move_on(struct lane *l);
// Returns the node that new work goes to, or "" if that needs a new channel.
const char *lane_node(const struct lane *l);
static inline bool lane_idle(const struct lane *l) { return list_empty(&l->legs) && writer_idle(&l->writer); }
// Fails all that is outstanding, and ends the channels.
void lane_close(struct lane *l, struct why why);
bool leg_admits_mark(const struct leg *g, const struct header *h);
void leg_take_mark(struct leg *g, const struct header *h);
static inline bool leg_in_flight(const struct leg *g) {
	return g->by_id.count > g->cancelled || g->written_count > g->handled_count;
}

void caller_init(struct lane *l, struct destination *to, struct choices *choices, unsigned depth);
// These that report nothing else fail only for want of memory.
bool caller_start(struct lane *l, const struct submission *s, struct waiter *waiter);
void caller_cancel(struct work *w, struct why why);

struct sender {
	struct lane lane;
	struct notice writable;
	void *writable_user;
	bool refused; // a message, and has not said since that there is room
	size_t copied_bytes;
	struct node flushes; // written, and not yet answered
	// Messages ever written; those that a flush has accounted for; those known to have been handled.
	uint64_t taken_count, flushed_count, known_count;
	int loss; // a status that no flush has reported, or 0
	int loss_cause;
	char loss_text[NOTICE_TEXT_BYTES];
	bool reported_all; // a flush that waits covers all that the last channel lost
};

void sender_init(struct sender *s, struct destination *to, struct choices *choices);
// Returns 0, SG_EAGAIN, SG_ENOMEM, or SG_ENOTDELIVERED after a loss.
int sender_send(struct sender *s, const struct submission *message);
bool sender_flush(struct sender *s, struct waiter *waiter);
void sender_cancel(struct work *w, struct why why);
bool sender_unflushed(const struct sender *s);
// Has further messages choose a node again, once those in flight have been handled.
void sender_move_on(struct sender *s);

// ---- callee.c: a service's end of a channel. request.c: what the program gets. leave.c: giving the work up.

// Each value stops more than the one before.
enum leaving { STAYING, CLOSED, HANDING_OVER, ABANDONED };

// Each depth of calls, and the messages, are admitted apart, so that none waits for room that a handler above it holds.
struct level {
	struct quota quota;
	size_t held_bytes, limit_bytes;
	struct node stalled; // callees that wait for held_bytes to fall, in turn
};

struct handlers {
	struct records *records;
	struct level levels[SG_MAX_DEPTH + 2];
	struct node callees;
	enum leaving leaving;
	size_t running;         // requests that the program has
	char doubt[TEXT_BYTES]; // set if a sender may have missed its mark or a reply
};

// A callee outlives its channel until its last request is free.
struct callee {
	struct conn conn;
	struct node node, stalled;
	struct handlers *handlers;
	struct level *level;
	char caller[NAME_BYTES], instance[ID_TEXT_BYTES];
	struct parser parser;
	struct writer writer;
	struct sg_request *arriving[2]; // whole, and in pieces
	uint8_t *metadata;              // for the next of them
	size_t metadata_size;
	size_t jobs, held_bytes; // of requests that have arrived and are not free
	bool blocked;            // the parser waits for admission
	bool released;           // its channel is no longer read

	struct node calls; // not yet answered
	uint64_t last_call, *early_cancels;
	size_t early_count;
	struct {
		size_t bytes;
		struct node parked;
		uint64_t taken_bytes;
		int64_t taken_at;
	} backlog; // replies that the caller has not taken

	struct {
		struct notice notice;
		struct node waiting, run; // run is what the program has been given
		size_t run_count;
		bool orphaned; // the sender has gone, and the channel still has unread messages
		uint64_t arrived_count, handled_count, reported_count, sync_count, handled_offset, reported_offset;
	} mailbox;

	struct node unbegun; // calls that were read and will not run here
	bool deaf;           // what arrives is dropped
	bool marked;
	uint64_t results_end; // the stream offset behind the last news of a handler's work
};

struct sg_request {
	struct node node;
	struct notice notice, cancel;
	struct records *records;
	struct callee *callee; // NULL once it is free
	bool one_way, begun, cancelled, finished, lent;
	uint64_t id, end_offset;
	int64_t deadline;
	size_t cost_bytes, size, metadata_size;
	uint8_t *body, *metadata;
	void *user;
	struct item reply;
	struct iovec *reply_parts; // and behind them a copy of the reply, if it needs one
	struct iovec reply_text;   // the one part of a reply that the library gives
};

// An answer, as the program gave it.
struct answer_to_call {
	uint8_t status;
	int64_t code;
	const struct iovec *parts;
	size_t count, size;
	bool lent;
	void *user;
};

void handlers_init(struct handlers *h, struct records *records);
// Makes the callee for an Open, or says why not.
struct conn *handlers_accept(struct handlers *h, struct terms *terms, bool caller_proved, char why[NOTICE_TEXT_BYTES]);
// Has the service begin nothing new, and tell each sender where it stopped.
void handlers_leave(struct handlers *h, enum leaving how);
// Ends the channels and cancels the requests.
void handlers_abandon(struct handlers *h);
// Finishes the requests that the program still has, after handlers_abandon.
void handlers_finish_all(struct handlers *h);
// Reports whether the program has a request of a service that leaves, or will yet.
bool handlers_busy(const struct handlers *h);
// Reports whether such a service's senders have all that they need from it.
bool handlers_settled(const struct handlers *h);

// Takes the NOTICE_CALL or NOTICE_MESSAGES that is first in the queue. It returns a request for the program, or NULL.
struct sg_request *request_next(struct notice *notice);
// Ends a run of messages that the batch of events had no room for.
void records_end_batch(struct records *r);
// Frees what the last batch of events pointed to.
void records_recycle(struct records *r);
// Fails only for want of memory.
bool request_finish(struct sg_request *q, const struct answer_to_call *answer);

// Between those files.
void request_free(struct sg_request *q);
void request_retire(struct sg_request *q);
void request_cancel(struct sg_request *q);
void request_refuse(struct sg_request *q, const char *text);
void request_written(struct writer *w, struct item *it);
void backlog_unpark(struct callee *c);
void backlog_tick(struct callee *c);
void mailbox_run(struct callee *c);
void mailbox_report(struct callee *c);
void callee_call_next(struct level *level);
void callee_read_orphans(struct callee *c);
void callee_stop_reading(struct callee *c);
void callee_free_if_done(struct callee *c);
void callee_depart(struct callee *c);
void callee_note_doubt(struct callee *c);
bool callee_stops_messages(const struct callee *c);

#define CLOSING_TEXT "the service is closing"
#define TOO_DEEP_TEXT                                                                                                  \
	"calls nested too deeply: at most 32 handlers may wait for each other's calls; look for a loop between services, " \
	"or use Send"
