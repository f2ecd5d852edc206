// Any preamble, or a good one and then any verdict.
#include "check.h"
#include "link.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	if (size < 1)
		return 0;
	uint8_t good[512], answer[2 * NOTICE_TEXT_BYTES];
	struct builder preamble = BUILDER(good);
	struct handshake h = {
	    .role = data[0] & 4 ? ROLE_CLIENT : ROLE_DIRECT, .dialler = data[0] & 1, .message_bytes = MAX_MESSAGE_BYTES};
	handshake_preamble(&h, &preamble);
	if (data[0] & 2)
		CHECK(handshake_step(&h, built(&preamble), &BUILDER(answer)) == HANDSHAKE_GOES_ON);
	if (handshake_step(&h, (struct slice){data + 1, size - 1}, &BUILDER(answer)) == HANDSHAKE_DONE)
		CHECK(h.peer_window >= 4 && h.message_bytes >= MIN_MESSAGE_BYTES && h.message_bytes <= MAX_MESSAGE_BYTES);
	return 0;
}
