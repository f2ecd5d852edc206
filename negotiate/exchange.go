package negotiate

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/fabric"
)

// lingerTime is how long a refusing acceptor waits for the dialler to hang up.
const lingerTime = time.Second

// send passes one message on to the peer, waiting for room if it must.
func send(link fabric.Link, msg []byte) error {
	if len(msg) > MaxMessageBytes {
		return fmt.Errorf("a handshake message of %d bytes is above the limit of %d", len(msg), MaxMessageBytes)
	}
	for committed := false; ; {
		if !committed {
			if buffer := link.Reserve(len(msg)); buffer != nil {
				link.Commit(copy(buffer, msg))
				committed = true
			}
		}
		if link.Flush() && committed {
			return nil
		}
		if err := link.WaitWritable(); err != nil {
			return err
		}
	}
}

// receive takes exactly one message, since what follows the handshake is the
// codec's. It returns a copy, which the peer cannot change once it is checked.
func receive(link fabric.Link) ([]byte, error) {
	var batch [1][]byte
	if _, err := link.Recv(batch[:]); err != nil {
		return nil, err
	}
	defer link.Release()
	if len(batch[0]) > MaxMessageBytes {
		return nil, fmt.Errorf("it sent a message of %d bytes, above the handshake's limit of %d", len(batch[0]), MaxMessageBytes)
	}
	return bytes.Clone(batch[0]), nil
}

// closeWhenDone closes link when ctx ends. The function that it returns calls
// that off, and reports whether the link is still open. It waits for a Close
// that has begun, so that the link can be freed afterwards.
func closeWhenDone(ctx context.Context, link fabric.Link) func() bool {
	closed := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = link.Close()
		close(closed)
	})
	return func() bool {
		if stop() {
			return true
		}
		<-closed
		return false
	}
}

// linger lets the dialler close first: not every transport delivers what was
// flushed just before a close.
func linger(ctx context.Context, link fabric.Link) {
	ctx, cancel := context.WithTimeout(ctx, lingerTime)
	defer cancel()
	defer closeWhenDone(ctx, link)()
	_, _ = receive(link)
}
