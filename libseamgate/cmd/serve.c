#include "command.h"

#include <stdio.h>
#include <stdlib.h>

// How long callers get to acknowledge that the service leaves.
#define SHUTDOWN_TIME (5 * SECOND)

int serve(const struct arguments *a) {
	if (!a->echo)
		quit(EXIT_USAGE, "say what the service does: give --echo");
	if (a->replace && a->standby)
		quit(EXIT_USAGE, "--replace takes the name at once, and --standby waits for it: give one of them");
	sg_client *client = attach(a, true);
	struct sg_serve_options options = {sizeof options, a->replace   ? SG_SERVE_REPLACE
	                                                   : a->standby ? SG_SERVE_STANDBY
	                                                                : SG_SERVE_PLAIN};
	if (sg_serve(client, a->name, &options, NULL, NULL))
		quit(EXIT_USAGE, "%s", sg_last_error(client));

	for (bool stopping = false, stopped = false; !stopped;) {
		if (stop_asked && !stopping)
			stopping = sg_shutdown(client, SHUTDOWN_TIME, NULL) == 0;
		const struct sg_event *events[BATCH];
		for (int i = 0, count = next_events(client, a, events); i < count; i++) {
			const struct sg_event *e = events[i];
			if (e->type == SG_EVENT_CALL || e->type == SG_EVENT_MESSAGE) {
				if (sg_reply(e->request, &(struct iovec){(void *)e->data, e->size}, 1))
					quit(EXIT_FAILURE, "%s", sg_last_error(client));
			} else if (e->type == SG_EVENT_SERVING) {
				fprintf(stderr, "INFO\tserving\t{\"target\": \"%s@%s\"}\n", a->name, sg_node(client));
			} else if (e->type == SG_EVENT_STOPPED) {
				stopped = true;
				// Scripts stop a gateway and its services in any order, and expect status 0.
				if (e->status == SG_EOUTCOMEUNKNOWN)
					fprintf(stderr, "WARN\tthe handover is incomplete: %s\n", e->text);
				else if (e->status != SG_OK && e->status != SG_ESHUTDOWN)
					quit(EXIT_FAILURE, "%s", e->text);
			}
		}
	}
	sg_close(client);
	return EXIT_SUCCESS;
}
