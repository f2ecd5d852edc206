//go:build rc && cgo && linux

#include <errno.h>
#include <stdlib.h>

#include "shim.h"

enum { poll_batch = 32, wanted_inline_bytes = 256 };

static int last_error(void) { return errno ? errno : EIO; }

static int open_half(struct sg_half *h, struct ibv_mr *mr, char *base, uint32_t slots, uint32_t slot_bytes, int entries, uintptr_t link)
{
	h->slots = slots;
	h->sges = calloc(slots, sizeof *h->sges);
	h->lengths = calloc(slots, sizeof *h->lengths);
	if (!h->sges || !h->lengths)
		return ENOMEM;
	for (size_t i = 0; i < slots; i++)
		h->sges[i] = (struct ibv_sge){.addr = (uintptr_t)(base + i * slot_bytes), .length = slot_bytes, .lkey = mr->lkey};

	if (!(h->channel = p_ibv_create_comp_channel(mr->context)))
		return last_error();
	// Links take the device's interrupt vectors in turn.
	int vectors = mr->context->num_comp_vectors;
	h->cq = p_ibv_create_cq(mr->context, entries, (void *)link, h->channel, vectors > 0 ? link % vectors : 0);
	return h->cq ? 0 : last_error();
}

static void close_half(struct sg_half *h)
{
	if (h->cq)
		p_ibv_destroy_cq(h->cq);
	if (h->channel)
		p_ibv_destroy_comp_channel(h->channel);
	free(h->sges);
	free(h->lengths);
}

// No query tells how much a device can inline, so ask for less until it agrees.
// Some agree and grant less, and then refuse a longer inline send.
static int create_qp(struct sg_queue *q, struct rdma_cm_id *id, uintptr_t link)
{
	for (uint32_t inline_bytes = wanted_inline_bytes;; inline_bytes = inline_bytes > 32 ? inline_bytes / 2 : 0) {
		struct ibv_qp_init_attr attr = {
			.qp_context = (void *)link,
			.qp_type = IBV_QPT_RC,
			.send_cq = q->send.cq,
			.recv_cq = q->receive.cq,
			.cap = {
				.max_send_wr = q->send.slots,
				.max_recv_wr = q->receive.slots,
				.max_send_sge = 1,
				.max_recv_sge = 1,
				.max_inline_data = inline_bytes,
			},
		};
		if (!p_rdma_create_qp(id, id->pd, &attr)) {
			q->qp = id->qp;
			q->inline_bytes = attr.cap.max_inline_data < inline_bytes ? attr.cap.max_inline_data : inline_bytes;
			return 0;
		}
		if (!inline_bytes)
			return last_error();
	}
}

int sg_queue_open(struct sg_queue *q, struct rdma_cm_id *id, void *region, struct sg_shape shape, uintptr_t link)
{
	size_t receive_bytes = (size_t)shape.receives * shape.slot_bytes;
	size_t send_bytes = (size_t)shape.sends * shape.slot_bytes;
	int err;

	q->receive_wrs = calloc(shape.receives, sizeof *q->receive_wrs);
	q->send_wrs = calloc(shape.sends, sizeof *q->send_wrs);
	if (!q->receive_wrs || !q->send_wrs)
		return ENOMEM;
	if (!(q->mr = p_ibv_reg_mr(id->pd, region, receive_bytes + send_bytes, IBV_ACCESS_LOCAL_WRITE)))
		return last_error();
	if ((err = open_half(&q->receive, q->mr, region, shape.receives, shape.slot_bytes, shape.receive_entries, link)))
		return err;
	if ((err = open_half(&q->send, q->mr, (char *)region + receive_bytes, shape.sends, shape.slot_bytes, shape.send_entries, link)))
		return err;
	if ((err = create_qp(q, id, link)))
		return err;
	sg_post_receives(q, 0, shape.receives);
	return q->receive.error;
}

void sg_queue_close(struct sg_queue *q)
{
	if (q->qp)
		p_ibv_destroy_qp(q->qp);
	close_half(&q->receive);
	close_half(&q->send);
	if (q->mr)
		p_ibv_dereg_mr(q->mr);
	free(q->receive_wrs);
	free(q->send_wrs);
}

static void note_error(struct sg_half *h, int err)
{
	if (!h->error)
		h->error = err;
}

void sg_post_receives(struct sg_queue *q, uint64_t first, uint32_t count)
{
	struct ibv_recv_wr *wrs = q->receive_wrs, *bad;
	for (uint32_t i = 0; i < count; i++)
		wrs[i] = (struct ibv_recv_wr){
			.wr_id = first + i,
			.next = i + 1 < count ? &wrs[i + 1] : NULL,
			.sg_list = &q->receive.sges[(first + i) % q->receive.slots],
			.num_sge = 1,
		};
	note_error(&q->receive, ibv_post_recv(q->qp, wrs, &bad));
}

// A completion stands for every send before it. The last of a batch asks for
// one, so that no slot is held for want of further traffic, and so does every
// half of the queue, so that a long batch frees slots while it is under way.
void sg_post_sends(struct sg_queue *q, uint64_t first, uint32_t count)
{
	struct sg_half *h = &q->send;
	struct ibv_send_wr *wrs = q->send_wrs, *bad;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t slot = (first + i) % h->slots;
		int last = i + 1 == count;
		int signalled = last || (i + 1) % (h->slots / 2) == 0;
		h->sges[slot].length = h->lengths[slot];
		wrs[i] = (struct ibv_send_wr){
			.wr_id = first + i,
			.next = last ? NULL : &wrs[i + 1],
			.sg_list = &h->sges[slot],
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = (signalled ? IBV_SEND_SIGNALED : 0) | (h->lengths[slot] <= q->inline_bytes ? IBV_SEND_INLINE : 0),
		};
	}
	note_error(h, ibv_post_send(q->qp, wrs, &bad));
	sg_poll(h, 0, 0);
}

// drain reports whether it found anything, good or bad.
static int drain(struct sg_half *h, int receiving)
{
	struct ibv_wc wcs[poll_batch];
	int found = 0, count;
	do {
		count = ibv_poll_cq(h->cq, poll_batch, wcs);
		if (count < 0)
			note_error(h, EIO);
		for (int i = 0; i < count && !h->status; i++) {
			if ((h->status = wcs[i].status))
				break;
			if (receiving) {
				// Receives complete in order. A gap is a lost completion.
				if (wcs[i].wr_id != h->done) {
					h->status = IBV_WC_GENERAL_ERR;
					break;
				}
				h->lengths[h->done % h->slots] = wcs[i].opcode == IBV_WC_RECV ? wcs[i].byte_len : 0;
			}
			h->done = wcs[i].wr_id + 1;
		}
		found |= count != 0;
	} while (count == poll_batch);
	return found;
}

void sg_poll(struct sg_half *h, int receiving, int arm)
{
	if (drain(h, receiving) || !arm)
		return;
	if (h->armed) {
		struct ibv_cq *cq;
		void *context;
		if (p_ibv_get_cq_event(h->channel, &cq, &context)) {
			// With EAGAIN the event is still to come, and will wake the caller.
			if (errno != EAGAIN)
				note_error(h, last_error());
			return;
		}
		p_ibv_ack_cq_events(cq, 1);
	}
	h->armed = 1;
	note_error(h, ibv_req_notify_cq(h->cq, 0));
	// A completion from before the request raises no event.
	drain(h, receiving);
}
