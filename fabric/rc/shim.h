// The C side of package rc. Functions that return int give 0 or an errno,
// unless they say otherwise. None waits for a peer.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdint.h>

#define SG_VERBS(X)                                \
	X(ibv_get_device_list, "IBVERBS_1.1")      \
	X(ibv_free_device_list, "IBVERBS_1.1")     \
	X(ibv_query_device, "IBVERBS_1.1")         \
	X(ibv_query_port, "IBVERBS_1.1")           \
	X(ibv_get_async_event, "IBVERBS_1.1")      \
	X(ibv_ack_async_event, "IBVERBS_1.1")      \
	X(ibv_event_type_str, "IBVERBS_1.1")       \
	X(ibv_wc_status_str, "IBVERBS_1.1")        \
	X(ibv_reg_mr, "IBVERBS_1.1")               \
	X(ibv_dereg_mr, "IBVERBS_1.1")             \
	X(ibv_create_comp_channel, "IBVERBS_1.0")  \
	X(ibv_destroy_comp_channel, "IBVERBS_1.0") \
	X(ibv_create_cq, "IBVERBS_1.1")            \
	X(ibv_destroy_cq, "IBVERBS_1.1")           \
	X(ibv_get_cq_event, "IBVERBS_1.1")         \
	X(ibv_ack_cq_events, "IBVERBS_1.1")        \
	X(ibv_modify_qp, "IBVERBS_1.1")            \
	X(ibv_destroy_qp, "IBVERBS_1.1")

#define SG_CM(X)                                    \
	X(rdma_create_event_channel, "RDMACM_1.0")  \
	X(rdma_destroy_event_channel, "RDMACM_1.0") \
	X(rdma_get_cm_event, "RDMACM_1.0")          \
	X(rdma_ack_cm_event, "RDMACM_1.0")          \
	X(rdma_event_str, "RDMACM_1.0")             \
	X(rdma_create_id, "RDMACM_1.0")             \
	X(rdma_destroy_id, "RDMACM_1.0")            \
	X(rdma_set_option, "RDMACM_1.0")            \
	X(rdma_bind_addr, "RDMACM_1.0")             \
	X(rdma_listen, "RDMACM_1.0")                \
	X(rdma_resolve_addr, "RDMACM_1.0")          \
	X(rdma_resolve_route, "RDMACM_1.0")         \
	X(rdma_create_qp, "RDMACM_1.0")             \
	X(rdma_connect, "RDMACM_1.0")               \
	X(rdma_accept, "RDMACM_1.0")                \
	X(rdma_reject, "RDMACM_1.0")                \
	X(rdma_disconnect, "RDMACM_1.0")

// Each library function f is called through the pointer p_f.
#define SG_DECLARE(name, version) extern __typeof__(name) *p_##name;
SG_VERBS(SG_DECLARE)
SG_CM(SG_DECLARE)
// This one is null with a librdmacm that is too old for it.
SG_DECLARE(rdma_init_qp_attr, )

// sg_load fills the pointers. If it cannot, it returns -1 and writes why.
int sg_load(char *why, size_t why_bytes);

struct sg_address {
	uint8_t ip[16];
	uint8_t ip_bytes;
	uint16_t port;
};

struct sg_device {
	char name[IBV_SYSFS_NAME_MAX];
	int max_qp, max_qp_wr, max_cqe;
	int port_active;
};

// Events are copied and acknowledged at once, so that no destroy waits on one.
struct sg_cm_event {
	struct rdma_cm_id *id;
	int kind, status;
	uint8_t data[32];
	int data_bytes;
};

struct sg_async_event {
	int kind, port;
	uintptr_t link;
};

int sg_count_devices(void);
int sg_query_device(struct rdma_cm_id *id, struct sg_device *out);
int sg_next_async_event(struct ibv_context *verbs, struct sg_async_event *out);
const char *sg_async_event_name(int kind);
const char *sg_cm_event_name(int kind);
const char *sg_status_name(int status);

int sg_create_channel(struct rdma_event_channel **out);
void sg_destroy_channel(struct rdma_event_channel *channel);
int sg_next_cm_event(struct rdma_event_channel *channel, struct sg_cm_event *out);
int sg_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **out);
void sg_destroy_id(struct rdma_cm_id *id);
// sg_bind gives ENODEV unless an RDMA device has the address.
int sg_bind(struct rdma_cm_id *id, struct sg_address at);
int sg_listen(struct rdma_cm_id *id, int backlog);
struct sg_address sg_address_of(struct rdma_cm_id *id, int remote);
int sg_resolve_address(struct rdma_cm_id *id, struct sg_address from, struct sg_address to, int timeout_ms);
int sg_resolve_route(struct rdma_cm_id *id, int timeout_ms);
int sg_set_ack_timeout(struct rdma_cm_id *id, uint8_t timeout);
int sg_set_tos(struct rdma_cm_id *id, uint8_t tos);
// sg_requested_tos returns the traffic class that a connect request asks for, or
// -1 if sg_ready_qp could not change it.
int sg_requested_tos(struct rdma_cm_id *id);
// sg_ready_qp takes qp to RTS as an accept would, but with that traffic class.
int sg_ready_qp(struct rdma_cm_id *id, struct ibv_qp *qp, uint8_t tos);
// sg_join uses qp_num only if the id has no queue pair.
int sg_join(struct rdma_cm_id *id, int accept, uint32_t qp_num, uint8_t retries, uint8_t rnr_retries, const void *data, uint8_t data_bytes);
void sg_reject(struct rdma_cm_id *id, const void *data, uint8_t data_bytes);
void sg_disconnect(struct rdma_cm_id *id);

// sg_half is one direction of a queue pair. The two halves share nothing that
// changes, so each needs only its own caller serialised.
struct sg_half {
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_sge *sges;
	// lengths holds the size of the message in each slot.
	uint32_t *lengths;
	uint32_t slots;
	int armed;
	// done counts work requests that completed well.
	uint64_t done;
	// status is the first bad completion, and error the first errno.
	int status, error;
};

struct sg_queue {
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_recv_wr *receive_wrs;
	struct ibv_send_wr *send_wrs;
	uint32_t inline_bytes;
	struct sg_half receive;
	char apart[64]; // keeps the halves off one cache line
	struct sg_half send;
};

struct sg_shape {
	uint32_t receives, sends, slot_bytes;
	int receive_entries, send_entries;
};

// sg_queue_open builds on a zeroed q, and posts every receive. The region holds
// the receive slots, then the send slots. Call sg_queue_close even if it fails.
int sg_queue_open(struct sg_queue *q, struct rdma_cm_id *id, void *region, struct sg_shape shape, uintptr_t link);
void sg_queue_close(struct sg_queue *q);

// These report through done, status and error of their half. Work requests are
// numbered from 0, and number n uses slot n % slots.
void sg_post_receives(struct sg_queue *q, uint64_t first, uint32_t count);
void sg_post_sends(struct sg_queue *q, uint64_t first, uint32_t count);
// With arm set, a poll that finds nothing makes the channel's descriptor
// readable at the next completion.
void sg_poll(struct sg_half *h, int receiving, int arm);
