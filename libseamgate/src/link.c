#include "link.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

enum { MIN_PIECE_BYTES = 512 };
// Past these the link ends. Channels keep far less in flight, so only a peer that asks and never reads gets there.
#define MAX_BACKLOG_DATA_BYTES (1024 * MIB)
#define MAX_BACKLOG_CONTROL_BYTES (8 * MIB)

struct waiting {
	struct node node;
	struct frame frame;
	size_t cost;
	uint8_t payload[];
};

void link_init(struct link *link, struct pool *pool, int epoll, const struct handshake *handshake) {
	*link = (struct link){.pool = pool,
	                      .epoll = epoll,
	                      .control = -1,
	                      .bell = -1,
	                      .greeting.fds = {-1, -1},
	                      .handshake = *handshake,
	                      .next_path = handshake->dialler ? 1 : 2};
	list_init(&link->backlog);
}

void link_end(struct link *link, const char *format, ...) {
	if (link->state == LINK_ENDED)
		return;
	link->state = LINK_ENDED;
	va_list args;
	va_start(args, format);
	(void)vsnprintf(link->why, sizeof link->why, format, args);
	va_end(args);
}

uint64_t link_new_path(struct link *link) {
	link->next_path += 2;
	return link->next_path - 2;
}

// A full socket has woken the peer already, and a closed one is noticed when it is read.
static void wake_peer(int socket) { (void)send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

static void publish(struct link *link) {
	if (ring_publish(&link->ring))
		wake_peer(link->bell);
}

static void release(struct link *link) {
	if (ring_release(&link->ring))
		wake_peer(link->control);
}

static void check_ring(struct link *link) {
	if (link->ring.corrupt)
		link_end(link, "the peer has corrupted the shared memory");
}

static void send_handshake(struct link *link, struct slice message) {
	size_t capacity;
	uint8_t *to = ring_reserve(&link->ring, message.size, &capacity);
	if (!to) {
		link_end(link, "the peer has corrupted the shared memory");
		return;
	}
	memcpy(to, message.at, message.size);
	ring_commit(&link->ring, message.size);
	publish(link);
}

static bool closed(int socket) {
	char bytes[256];
	ssize_t got = recv(socket, bytes, sizeof bytes, MSG_DONTWAIT);
	return got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
}

void link_wake(struct link *link) {
	if (link->state >= LINK_SHAKING) {
		link->hung_up |= closed(link->bell) || closed(link->control);
		return;
	}
	setup_step(link);
	if (link->state == LINK_SHAKING && link->handshake.dialler) {
		uint8_t bytes[512];
		struct builder out = BUILDER(bytes);
		handshake_preamble(&link->handshake, &out);
		send_handshake(link, built(&out));
	}
}

bool link_shake(struct link *link) {
	struct slice message;
	while (link->state == LINK_SHAKING && ring_next(&link->ring, &message)) {
		uint8_t copy[MAX_HANDSHAKE_BYTES], answer[2 * NOTICE_TEXT_BYTES];
		struct builder out = BUILDER(answer);
		enum handshake_state state = HANDSHAKE_MALFORMED;
		if (message.size <= sizeof copy)
			state = handshake_step(&link->handshake,
			                       (struct slice){memcpy(copy, message.at, message.size), message.size}, &out);
		release(link);
		if (out.size > 0)
			send_handshake(link, built(&out));
		link->refused = state == HANDSHAKE_REFUSED;
		if (link->refused)
			link_end(link, "%s", link->handshake.why);
		if (state == HANDSHAKE_MALFORMED)
			link_end(link, "the peer's handshake is malformed");
		if (state == HANDSHAKE_DONE && link->state == LINK_SHAKING) {
			link->state = LINK_UP;
			link->ring.message_bytes = link->handshake.message_bytes;
			credit_start(&link->credit, link->handshake.peer_window);
			return true;
		}
	}
	check_ring(link);
	if (link->hung_up)
		link_end(link, "the peer hung up during the handshake");
	return false;
}

static void read_message(struct link *link, struct slice message, void (*take)(void *, const struct frame *),
                         void *context) {
	const char *broken = "a message too short for its limit";
	if (message.size >= LIMIT_BYTES)
		broken = credit_receive(&link->credit, (uint16_t)load_le(message.at, LIMIT_BYTES), message.size > LIMIT_BYTES);
	if (broken) {
		link_end(link, "wire 2: the peer sent %s", broken);
		return;
	}
	struct slice rest = {message.at + LIMIT_BYTES, message.size - LIMIT_BYTES};
	while (rest.size > 0 && link->state == LINK_UP) {
		struct frame frame;
		uint8_t copy[MAX_CONTROL_BYTES];
		if (!wire_decode(&rest, &frame)) {
			link_end(link, "wire 2: the peer sent a malformed frame");
			return;
		}
		if (frame.kind != FRAME_DATA)
			frame.payload.at = memcpy(copy, frame.payload.at, frame.payload.size);
		if ((frame.kind == FRAME_OPEN || frame.kind == FRAME_RESUME) &&
		    (frame.path == 0 || frame.path % 2 == link->next_path % 2))
			link_end(link, "the peer made a path with a number that is not its own");
		else if (frame.kind == FRAME_PING && frame.path == 0)
			link_send(link, &(struct frame){.kind = FRAME_PONG, .offset = frame.offset});
		else
			take(context, &frame);
	}
}

void link_read(struct link *link, size_t budget, void (*take)(void *, const struct frame *), void *context) {
	// What was published before a close is still delivered.
	if (link->hung_up)
		budget = link->ring.ring_bytes;
	struct slice message;
	for (size_t taken = 0; taken < budget && link->state == LINK_UP && ring_next(&link->ring, &message);
	     taken += message.size)
		read_message(link, message, take, context);
	release(link);
	link->credit.released = link->credit.received;
	check_ring(link);
	if (link->hung_up)
		link_end(link, "the peer has closed it");
}

static void close_message(struct link *link) {
	if (!link->message)
		return;
	store_le(link->message, LIMIT_BYTES, credit_spend(&link->credit));
	ring_commit(&link->ring, link->message_size);
	link->message = NULL;
	publish(link);
}

// Makes sure of a message with room for size more bytes.
static bool open_message(struct link *link, size_t size) {
	if (link->message && link->message_capacity - link->message_size >= size)
		return true;
	close_message(link);
	link->wants_room = false;
	if (!credit_allows(&link->credit))
		return false;
	link->message = ring_reserve(&link->ring, LIMIT_BYTES + size, &link->message_capacity);
	link->message_size = LIMIT_BYTES;
	link->wants_room = !link->message;
	check_ring(link);
	return link->message != NULL;
}

// Reports whether all of the frame was written. If not, it is left as the part that was not.
static bool write_frame(struct link *link, struct frame *frame) {
	for (;;) {
		size_t least = frame->kind == FRAME_DATA ? MIN(frame->payload.size, MIN_PIECE_BYTES) : frame->payload.size;
		if (!open_message(link, MAX_FRAME_HEADER_BYTES + least))
			return false;
		struct frame piece = *frame;
		piece.payload.size =
		    MIN(piece.payload.size, link->message_capacity - link->message_size - MAX_FRAME_HEADER_BYTES);
		bool last = piece.payload.size == frame->payload.size;
		if (!last)
			piece.flags = 0;
		link->message_size += wire_encode_header(link->message + link->message_size, &piece);
		if (piece.payload.size > 0)
			memcpy(link->message + link->message_size, piece.payload.at, piece.payload.size);
		link->message_size += piece.payload.size;
		if (last)
			return true;
		frame->offset += piece.payload.size;
		frame->payload =
		    (struct slice){frame->payload.at + piece.payload.size, frame->payload.size - piece.payload.size};
	}
}

static size_t *backlog_bytes(struct link *link, const struct frame *frame) {
	return frame->kind == FRAME_DATA && frame->payload.size > 0 ? &link->backlog_data_bytes
	                                                            : &link->backlog_control_bytes;
}

void link_send(struct link *link, const struct frame *frame) {
	struct frame rest = *frame;
	if (link->state != LINK_UP || (list_empty(&link->backlog) && write_frame(link, &rest)))
		return;
	size_t cost = sizeof(struct waiting) + rest.payload.size;
	struct waiting *waiting = pool_get(link->pool, cost);
	if (!waiting) {
		link_end(link, "out of memory");
		return;
	}
	*waiting = (struct waiting){.frame = rest, .cost = cost};
	if (rest.payload.size > 0)
		waiting->frame.payload.at = memcpy(waiting->payload, rest.payload.at, rest.payload.size);
	list_append(&link->backlog, &waiting->node);
	*backlog_bytes(link, &rest) += cost;
	if (link->backlog_data_bytes > MAX_BACKLOG_DATA_BYTES || link->backlog_control_bytes > MAX_BACKLOG_CONTROL_BYTES)
		link_end(link, "the peer does not read what it is sent");
}

void link_flush(struct link *link) {
	if (link->state != LINK_UP)
		return;
	EACH(waiting, &link->backlog, struct waiting, node) {
		if (!write_frame(link, &waiting->frame))
			return;
		*backlog_bytes(link, &waiting->frame) -= waiting->cost;
		list_remove(&waiting->node);
		pool_put(link->pool, waiting);
	}
	if (!link->message && credit_grant_due(&link->credit))
		open_message(link, 0);
	close_message(link);
}

bool link_arm(struct link *link) {
	if (link->state == LINK_ENDED || link->hung_up)
		return true;
	link->armed = link->state >= LINK_SHAKING;
	return link->armed && ring_arm(&link->ring, link->wants_room);
}

void link_disarm(struct link *link) {
	if (link->armed)
		ring_disarm(&link->ring);
	link->armed = false;
}

void link_free(struct link *link) {
	EACH(waiting, &link->backlog, struct waiting, node)
		pool_put(link->pool, waiting);
	setup_free(link);
}
