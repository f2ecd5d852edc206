#include "command.h"

#include <stdio.h>
#include <stdlib.h>

int call(const struct arguments *a) {
	char *request = malloc(SG_MAX_MESSAGE_BYTES + 1);
	size_t size = request ? fread(request, 1, SG_MAX_MESSAGE_BYTES + 1, stdin) : 0;
	if (!request || ferror(stdin))
		quit(EXIT_FAILURE, "cannot read the message from standard input");
	if (size > SG_MAX_MESSAGE_BYTES)
		quit(EXIT_FAILURE, "message too large: a message holds at most 64 MiB, so nothing was sent; split the input, "
		                   "or stream it through --forward");
	sg_client *client = attach(a, false);
	struct sg_call_options options = {.size = sizeof options, .timeout_ns = a->timeout_ns};
	sg_op op;
	int code = sg_call(client, a->name, &(struct iovec){request, size}, 1, &options, NULL, &op);
	if (code)
		quit(code == SG_EINVAL ? EXIT_USAGE : EXIT_FAILURE, "%s", sg_last_error(client));

	const struct sg_event *events[BATCH];
	while (next_events(client, a, events) < 1) {
		if (stop_asked)
			sg_cancel(client, op);
	}
	const struct sg_event *reply = events[0];
	if (reply->status != SG_OK)
		quit(EXIT_FAILURE, "%s", reply->text);
	if (fwrite(reply->data, 1, reply->size, stdout) < reply->size || fflush(stdout) != 0)
		quit(EXIT_FAILURE, "cannot write the reply to standard output");
	sg_close(client);
	free(request);
	return EXIT_SUCCESS;
}
