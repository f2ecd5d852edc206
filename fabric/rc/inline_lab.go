//go:build lab && rc && cgo && linux

package rc

/*
#include "shim.h"

static __typeof__(p_rdma_create_qp) real_create_qp;
static uint32_t granted_bytes;

static int create_qp_granting_less(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	if (attr->cap.max_inline_data > granted_bytes)
		attr->cap.max_inline_data = granted_bytes;
	return real_create_qp(id, pd, attr);
}

static void limit_inline(uint32_t bytes)
{
	granted_bytes = bytes;
	real_create_qp = p_rdma_create_qp;
	p_rdma_create_qp = create_qp_granting_less;
}

static void restore_inline(void) { p_rdma_create_qp = real_create_qp; }
*/
import "C"

// limitInline has the device grant less inline data than is asked for, and report
// no error, as some NICs do. The libraries must be loaded. It is here because a
// test file cannot use cgo.
func limitInline(sizeBytes int) (restore func()) {
	C.limit_inline(C.uint32_t(sizeBytes))
	return func() { C.restore_inline() }
}

func (q *queue) inlineBytes() int { return int(q.c.inline_bytes) }
