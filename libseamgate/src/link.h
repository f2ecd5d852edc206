// A link to a gateway or a neighbour: shared memory, the handshake and wire 2. Nothing here waits, or knows a channel.
#pragma once

#include "frame.h"

// ---- ring.c: the two rings of a segment, with no system call. The peer can write anywhere in it at any time.

enum { RING_HEADER_BYTES = 4096 };

struct ring {
	uint8_t *segment;
	size_t ring_bytes, message_bytes;
	unsigned out;                        // the direction that this end writes
	uint64_t tail, published, peer_head; // of the outgoing ring
	uint64_t head, released, peer_tail;  // of the incoming one
	size_t skipped;                      // before the record that is being written
	bool corrupt;
};

// Returns where a message of at least least bytes goes, and sets how many it may have. It is NULL if there is no room.
uint8_t *ring_reserve(struct ring *ring, size_t least, size_t *capacity);
void ring_commit(struct ring *ring, size_t size);
// Takes the next message, which lies in the ring until it is released.
bool ring_next(struct ring *ring, struct slice *message);
// These two report whether the peer must be woken.
bool ring_publish(struct ring *ring);
bool ring_release(struct ring *ring);
// Asks to be woken for a message, and perhaps for room. It reports whether the wait is over already.
bool ring_arm(struct ring *ring, bool for_room);
void ring_disarm(struct ring *ring);

// ---- wire.c: wire 2.

enum {
	WIRE_VERSION = 2,
	LIMIT_BYTES = 2,
	MAX_FRAME_HEADER_BYTES = 44,
	MIN_MESSAGE_BYTES = 8192,
	MAX_MESSAGE_BYTES = 66560
};
// Two of a transport's receives are the handshake's.
enum { OWN_WINDOW = 4096 - 2 };

// to must have room for the largest header.
size_t wire_encode_header(uint8_t *to, const struct frame *frame);
// Takes a frame from the start of rest, and reads each byte of its header once.
bool wire_decode(struct slice *rest, struct frame *frame);

// Counts of messages, modulo 2^16.
struct credit {
	uint16_t sent, peer_limit, peer_window, received, released, told;
};

void credit_start(struct credit *credit, uint16_t peer_window);
bool credit_allows(const struct credit *credit);
// Counts a message as sent, and returns the limit that it carries.
uint16_t credit_spend(struct credit *credit);
bool credit_grant_due(const struct credit *credit);
// Counts a message as received. It returns the rule that the message breaks, or NULL.
const char *credit_receive(struct credit *credit, uint16_t limit, bool has_frames);

// ---- handshake.c: the four messages, with no I/O.

enum role { ROLE_GATEWAY = 1, ROLE_CLIENT = 2, ROLE_DIRECT = 4 };
enum capability { NAME_EPOCHS = 1, CALLER_NODE = 2, LISTINGS = 4 };
enum { MAX_HANDSHAKE_BYTES = 8192 };

struct preamble {
	uint8_t role, capabilities;
	char node[NAME_BYTES], release[256];
	struct id boot;
	bool speaks_ours;
	int64_t resume_window;
};

struct handshake {
	enum role role;
	bool dialler;
	struct id self, expected, nonce[2]; // expected is a direct link's far instance
	size_t message_bytes;               // the transport's, and in the end what both take
	unsigned received;
	struct preamble peer;
	uint16_t peer_window;
	uint64_t cause; // of this end's refusal
	char why[NOTICE_TEXT_BYTES];
};

enum handshake_state { HANDSHAKE_GOES_ON, HANDSHAKE_DONE, HANDSHAKE_REFUSED, HANDSHAKE_MALFORMED };

void handshake_preamble(const struct handshake *h, struct builder *out);
// Takes the peer's next message, and builds what is to be sent, if anything.
enum handshake_state handshake_step(struct handshake *h, struct slice message, struct builder *out);

// ---- link.c: a link's life. setup.c: its sockets and memory.

enum link_state { LINK_REDEEMING, LINK_GREETING, LINK_SHAKING, LINK_UP, LINK_ENDED };
enum { GREETING_BYTES = 20 };

struct link {
	enum link_state state;
	int epoll, control, bell;
	struct {
		uint8_t bytes[GREETING_BYTES];
		size_t size;
		int fds[2];
	} greeting;
	struct handshake handshake;
	struct ring ring;
	struct credit credit;
	uint8_t *message; // that is being filled, in the ring
	size_t message_size, message_capacity;
	struct node backlog; // frames that wait for credit or room
	size_t backlog_data_bytes, backlog_control_bytes;
	bool wants_room, armed;
	uint64_t next_path;
	struct pool *pool;
	bool hung_up; // the peer has closed a socket
	bool refused;
	char why[TEXT_BYTES]; // it has ended
};

// The link adds its sockets to epoll, with itself as their data.
void link_init(struct link *link, struct pool *pool, int epoll, const struct handshake *handshake);
// Connects to a gateway's socket: for a link to it, or with a ticket for one to a neighbour. It returns an errno, or 0.
int link_dial(struct link *link, const char *dir, const struct id *ticket);
// Reads the sockets, when epoll says so.
void link_wake(struct link *link);
// Goes on with the handshake. It reports whether that has brought the link up.
bool link_shake(struct link *link);
// Passes on the frames of about budget bytes of messages.
void link_read(struct link *link, size_t budget, void (*take)(void *, const struct frame *), void *context);
// Takes a copy of the frame, which link_flush publishes.
void link_send(struct link *link, const struct frame *frame);
void link_flush(struct link *link);
// Asks for a socket to become readable when there is work. It reports whether there is some already.
bool link_arm(struct link *link);
void link_disarm(struct link *link);
uint64_t link_new_path(struct link *link);
PRINTF(2) void link_end(struct link *link, const char *format, ...);
void link_free(struct link *link);

// Goes on with the set-up, until the state is LINK_SHAKING.
void setup_step(struct link *link);
void setup_free(struct link *link);
// Returns a socket that is connected to dir/name, or a negative errno. It does not wait.
int socket_dial(const char *dir, const char *name);
