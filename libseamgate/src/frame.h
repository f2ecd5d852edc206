// What links carry and channels exchange.
#pragma once

#include "base.h"

enum frame_kind {
	FRAME_DATA = 1,
	FRAME_OPEN = 2,
	FRAME_RESUME = 3,
	FRAME_ACCEPT = 4,
	FRAME_DETACH = 5,
	FRAME_END = 6,
	FRAME_NOTE = 7,
	FRAME_SLOW = 8,
	FRAME_PING = 16,
	FRAME_PONG = 17,
	FRAME_OFFER = 18,
	FRAME_OFFERED = 19,
	FRAME_WITHDRAW = 20,
	FRAME_QUERY = 21,
	FRAME_REPORT = 22,
	FRAME_INTRODUCE = 23,
	FRAME_FOLLOW = 24,
	FRAME_LISTING = 25,
};

enum { FLAG_FIN = 1, FLAG_ACK_NOW = 2, FLAG_STARVED = 4 };

// The largest payload of any kind but Data.
enum { MAX_CONTROL_BYTES = 4096 };

// The payload of Data that has arrived lies in shared memory, where it can change: copy it before parsing.
struct frame {
	uint8_t kind, flags;
	uint64_t path, offset, ack, limit;
	struct slice payload;
};
