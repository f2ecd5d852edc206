//go:build rc && cgo && linux

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "shim.h"

static int result(int failed)
{
	return !failed ? 0 : errno ? errno : EIO;
}

int sg_count_devices(void)
{
	int count = 0;
	struct ibv_device **list = p_ibv_get_device_list(&count);
	if (!list)
		return 0;
	p_ibv_free_device_list(list);
	return count;
}

int sg_query_device(struct rdma_cm_id *id, struct sg_device *out)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port = {0};
	int err = p_ibv_query_device(id->verbs, &device);
	if (!err)
		err = p_ibv_query_port(id->verbs, id->port_num, (struct _compat_ibv_port_attr *)&port);
	if (err)
		return err;
	memcpy(out->name, id->verbs->device->name, sizeof out->name);
	out->max_qp = device.max_qp;
	out->max_qp_wr = device.max_qp_wr;
	out->max_cqe = device.max_cqe;
	out->port_active = port.state == IBV_PORT_ACTIVE;
	return 0;
}

int sg_next_async_event(struct ibv_context *verbs, struct sg_async_event *out)
{
	struct ibv_async_event event;
	if (p_ibv_get_async_event(verbs, &event))
		return result(1);
	*out = (struct sg_async_event){.kind = event.event_type};
	switch (event.event_type) {
	case IBV_EVENT_CQ_ERR:
		out->link = (uintptr_t)event.element.cq->cq_context;
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		out->link = (uintptr_t)event.element.qp->qp_context;
		break;
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_GID_CHANGE:
		out->port = event.element.port_num;
		break;
	default:
		break;
	}
	p_ibv_ack_async_event(&event);
	return 0;
}

const char *sg_async_event_name(int kind) { return p_ibv_event_type_str(kind); }
const char *sg_cm_event_name(int kind) { return p_rdma_event_str(kind); }
const char *sg_status_name(int status) { return p_ibv_wc_status_str(status); }

int sg_create_channel(struct rdma_event_channel **out)
{
	*out = p_rdma_create_event_channel();
	return result(!*out);
}

void sg_destroy_channel(struct rdma_event_channel *channel) { p_rdma_destroy_event_channel(channel); }

int sg_next_cm_event(struct rdma_event_channel *channel, struct sg_cm_event *out)
{
	struct rdma_cm_event *event;
	if (p_rdma_get_cm_event(channel, &event))
		return result(1);
	*out = (struct sg_cm_event){.id = event->id, .kind = event->event, .status = event->status};
	if (event->param.conn.private_data) {
		size_t bytes = event->param.conn.private_data_len;
		out->data_bytes = bytes < sizeof out->data ? bytes : sizeof out->data;
		memcpy(out->data, event->param.conn.private_data, out->data_bytes);
	}
	p_rdma_ack_cm_event(event);
	return 0;
}

int sg_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **out)
{
	return result(p_rdma_create_id(channel, out, NULL, RDMA_PS_TCP));
}

void sg_destroy_id(struct rdma_cm_id *id) { p_rdma_destroy_id(id); }

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static union socket_address to_socket(struct sg_address address)
{
	union socket_address out;
	memset(&out, 0, sizeof out);
	if (address.ip_bytes == 4) {
		out.v4.sin_family = AF_INET;
		out.v4.sin_port = htons(address.port);
		memcpy(&out.v4.sin_addr, address.ip, 4);
	} else {
		out.v6.sin6_family = AF_INET6;
		out.v6.sin6_port = htons(address.port);
		memcpy(&out.v6.sin6_addr, address.ip, 16);
	}
	return out;
}

struct sg_address sg_address_of(struct rdma_cm_id *id, int remote)
{
	union socket_address *in = (void *)(remote ? rdma_get_peer_addr(id) : rdma_get_local_addr(id));
	struct sg_address out = {0};
	if (in->any.sa_family == AF_INET) {
		out.port = ntohs(in->v4.sin_port);
		memcpy(out.ip, &in->v4.sin_addr, out.ip_bytes = 4);
	} else {
		out.port = ntohs(in->v6.sin6_port);
		memcpy(out.ip, &in->v6.sin6_addr, out.ip_bytes = 16);
	}
	return out;
}

int sg_bind(struct rdma_cm_id *id, struct sg_address at)
{
	union socket_address address = to_socket(at);
	if (p_rdma_bind_addr(id, &address.any))
		return result(1);
	return id->verbs ? 0 : ENODEV;
}

int sg_listen(struct rdma_cm_id *id, int backlog) { return result(p_rdma_listen(id, backlog)); }

int sg_resolve_address(struct rdma_cm_id *id, struct sg_address from, struct sg_address to, int timeout_ms)
{
	union socket_address source = to_socket(from), target = to_socket(to);
	return result(p_rdma_resolve_addr(id, &source.any, &target.any, timeout_ms));
}

int sg_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	return result(p_rdma_resolve_route(id, timeout_ms));
}

int sg_set_ack_timeout(struct rdma_cm_id *id, uint8_t timeout)
{
	return result(p_rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof timeout));
}

int sg_set_tos(struct rdma_cm_id *id, uint8_t tos)
{
	return result(p_rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos));
}

// iWARP takes the class from the listener, and InfiniBand within a subnet has no
// header for it.
int sg_requested_tos(struct rdma_cm_id *id)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR};
	int mask;
	if (id->verbs->device->transport_type != IBV_TRANSPORT_IB || !p_rdma_init_qp_attr || p_rdma_init_qp_attr(id, &attr, &mask))
		return -1;
	return mask & IBV_QP_AV && attr.ah_attr.is_global ? attr.ah_attr.grh.traffic_class : -1;
}

int sg_ready_qp(struct rdma_cm_id *id, struct ibv_qp *qp, uint8_t tos)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	for (size_t i = 0; i < sizeof states / sizeof *states; i++) {
		struct ibv_qp_attr attr = {.qp_state = states[i]};
		int mask, err;
		if (p_rdma_init_qp_attr(id, &attr, &mask))
			return result(1);
		attr.ah_attr.grh.traffic_class = tos;
		attr.max_rd_atomic = attr.max_dest_rd_atomic = 0; // as in sg_join
		if ((err = p_ibv_modify_qp(qp, &attr, mask)))
			return err;
	}
	return 0;
}

int sg_join(struct rdma_cm_id *id, int accept, uint32_t qp_num, uint8_t retries, uint8_t rnr_retries, const void *data, uint8_t data_bytes)
{
	// No responder resources: the peer can neither read nor change our memory.
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = data_bytes,
		.retry_count = retries,
		.rnr_retry_count = rnr_retries,
		.qp_num = qp_num,
	};
	return result(accept ? p_rdma_accept(id, &param) : p_rdma_connect(id, &param));
}

void sg_reject(struct rdma_cm_id *id, const void *data, uint8_t data_bytes) { p_rdma_reject(id, data, data_bytes); }

void sg_disconnect(struct rdma_cm_id *id) { p_rdma_disconnect(id); }
