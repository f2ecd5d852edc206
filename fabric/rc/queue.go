//go:build rc && cgo && linux

package rc

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// completionStatus is the status of a work request that failed.
type completionStatus int

const (
	statusRetryExceeded completionStatus = C.IBV_WC_RETRY_EXC_ERR
	statusRNRExceeded   completionStatus = C.IBV_WC_RNR_RETRY_EXC_ERR
)

func (s completionStatus) Error() string { return C.GoString(C.sg_status_name(C.int(s))) }

// queue is a queue pair with its memory and completion queues.
type queue struct {
	c             *C.struct_sg_queue
	region        []byte
	receive, send half
}

// half is one direction of a queue. Its caller serialises its use. Work
// requests are numbered from 0, and take the slots in turn.
type half struct {
	c         *C.struct_sg_half
	receiving C.int
	slots     []byte
	slotBytes int
	lengths   []uint32
	poller    *poller
}

// open posts every receive. Call close even if it fails.
func (q *queue) open(id cmID, s shape, serial uintptr) error {
	var err error
	regionBytes := (s.receives + s.sends) * s.slotBytes
	q.region, err = unix.Mmap(-1, 0, regionBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("map %d bytes: %w", regionBytes, err)
	}
	// After a fork, copy-on-write would part us from the pages that the NIC uses.
	if err := unix.Madvise(q.region, unix.MADV_DONTFORK); err != nil {
		return fmt.Errorf("madvise: %w", err)
	}
	if q.c = (*C.struct_sg_queue)(C.calloc(1, C.sizeof_struct_sg_queue)); q.c == nil {
		return unix.ENOMEM
	}
	err = errno(C.sg_queue_open(q.c, id.c, unsafe.Pointer(&q.region[0]), C.struct_sg_shape{
		receives: C.uint32_t(s.receives), sends: C.uint32_t(s.sends), slot_bytes: C.uint32_t(s.slotBytes),
		receive_entries: C.int(s.receiveEntries), send_entries: C.int(s.sendEntries),
	}, C.uintptr_t(serial)))
	if err != nil {
		return err
	}
	receiveBytes := s.receives * s.slotBytes
	if err := q.receive.open(&q.c.receive, true, q.region[:receiveBytes], s.slotBytes); err != nil {
		return err
	}
	return q.send.open(&q.c.send, false, q.region[receiveBytes:], s.slotBytes)
}

func (h *half) open(c *C.struct_sg_half, receiving bool, slots []byte, slotBytes int) (err error) {
	*h = half{
		c: c, receiving: cBool(receiving), slots: slots, slotBytes: slotBytes,
		lengths: unsafe.Slice((*uint32)(unsafe.Pointer(c.lengths)), c.slots),
	}
	h.poller, err = newPoller(int(c.channel.fd))
	return err
}

// close may block for seconds in the driver.
func (q *queue) close() {
	q.receive.poller.close()
	q.send.poller.close()
	if q.c != nil {
		C.sg_queue_close(q.c)
		C.free(unsafe.Pointer(q.c))
	}
	if q.region != nil {
		_ = unix.Munmap(q.region) // fails only for a range that was never mapped
	}
}

func (q *queue) postReceives(first uint64, count int) {
	C.sg_post_receives(q.c, C.uint64_t(first), C.uint32_t(count))
}

// postSends also polls for earlier sends.
func (q *queue) postSends(first uint64, count int) {
	C.sg_post_sends(q.c, C.uint64_t(first), C.uint32_t(count))
}

// poll collects completions. If there are none and arm is set, the next one
// wakes the poller.
func (h *half) poll(arm bool) { C.sg_poll(h.c, h.receiving, cBool(arm)) }

// done counts the work requests known to have completed well.
func (h *half) done() uint64 { return uint64(h.c.done) }

func (h *half) err() error {
	if h.c.status != 0 {
		return completionStatus(h.c.status)
	}
	return errno(h.c.error)
}

func (h *half) length(request uint64) *uint32 { return &h.lengths[request%uint64(len(h.lengths))] }

func (h *half) slot(request uint64, sizeBytes int) []byte {
	start := int(request%uint64(len(h.lengths))) * h.slotBytes
	return h.slots[start : start+sizeBytes : start+sizeBytes]
}
