package sockets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/seamgate/seamgate/gateway/internal/host"
	"github.com/seamgate/seamgate/internal/handover"
	"github.com/seamgate/seamgate/internal/rundir"
)

// The names of the files in an offer.
const (
	fileLock     = "lock"
	fileLink     = "link"
	fileAdmin    = "admin"
	fileTakeover = "takeover"
	fileTCP      = "tcp"
	fileUDP      = "udp"
	fileHTTP     = "http"
)

// Lend lists the sockets for an offer. They stay this process's as well.
func (s *Set) Lend() (files []handover.File, err error) {
	add := func(name, address string, conn syscall.Conn) {
		descriptor, borrowErr := handover.Borrow(conn)
		files, err = append(files, handover.File{Name: name, Address: address, Descriptor: descriptor}), errors.Join(err, borrowErr)
	}
	add(fileLock, "", s.lock)
	add(fileLink, "", s.Link.socket)
	add(fileAdmin, "", s.Admin.socket)
	add(fileTakeover, "", s.Takeover.socket)
	add(fileTCP, s.cfg.Listen, s.TCP)
	add(fileUDP, s.cfg.Listen, s.UDP)
	if s.HTTP != nil {
		add(fileHTTP, s.cfg.HTTP, s.HTTP)
	}
	return files, err
}

// Inherit is Open for a successor. The lock belongs to the open
// file, so it is never free between the two processes.
func Inherit(ctx context.Context, cfg Config, offer *handover.Offer) (*Set, error) {
	s := &Set{cfg: cfg}
	lock, _ := offer.Take(fileLock)
	if !lock.Valid() {
		return nil, errors.New("the running gateway did not pass on the directory's lock")
	}
	if err := s.holdLock(lock.File(rundir.LockFile(cfg.Dir))); err != nil {
		return nil, err
	}
	s.NoteDirectory()
	var errs [5]error
	s.Link, errs[0] = inheritListener(offer, fileLink, rundir.LinkSocket(cfg.Dir), cfg.SocketMode)
	s.Admin, errs[1] = inheritListener(offer, fileAdmin, rundir.AdminSocket(cfg.Dir), 0o600)
	s.Takeover, errs[2] = inheritListener(offer, fileTakeover, rundir.TakeoverSocket(cfg.Dir), 0o600)
	errs[3] = s.inheritPort(ctx, cfg.Listen, offer)
	errs[4] = s.inheritHTTP(ctx, cfg.HTTP, offer)
	if err := errors.Join(errs[:]...); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// inheritPort keeps the predecessor's port, unless --listen has changed its text or meaning.
func (s *Set) inheritPort(ctx context.Context, address string, offer *handover.Offer) error {
	tcp, configured, err := inheritFile[*net.TCPListener](offer, fileTCP, net.FileListener)
	if err != nil {
		return err
	}
	if !serves(ctx, tcp, configured, address) {
		return errors.Join(tcp.Close(), s.listenPort(address))
	}
	if s.UDP, _, err = inheritFile[*net.UDPConn](offer, fileUDP, net.FilePacketConn); err != nil {
		return errors.Join(err, tcp.Close())
	}
	s.TCP = tcp
	return nil
}

// inheritHTTP lets a takeover add, move or drop the port. A listener that stays
// in the offer is closed with it.
func (s *Set) inheritHTTP(ctx context.Context, address string, offer *handover.Offer) error {
	if address == "" || !slices.ContainsFunc(offer.Files, func(f handover.File) bool { return f.Name == fileHTTP }) {
		return s.listenHTTP(address)
	}
	listener, configured, err := inheritFile[*net.TCPListener](offer, fileHTTP, net.FileListener)
	if err != nil {
		return err
	}
	if !serves(ctx, listener, configured, address) {
		return errors.Join(listener.Close(), s.listenHTTP(address))
	}
	s.HTTP = listener
	return nil
}

// serves reports whether a listener that was made for configured is what address asks for now.
func serves(ctx context.Context, listener net.Listener, configured, address string) bool {
	bound := listener.Addr().String()
	return address == bound || address == configured && !host.System().Moved(ctx, host.Bind("", address, bound))
}

// inheritListener does not take a file that nobody listens on for the socket's.
func inheritListener(offer *handover.Offer, name, path string, mode os.FileMode) (*Listener, error) {
	socket, _, err := inheritFile[*net.UnixListener](offer, name, net.FileListener)
	if err != nil {
		return nil, err
	}
	l := &Listener{path: path, mode: mode, socket: socket}
	if rundir.Bound(path) {
		l.file, _ = os.Lstat(path) // without it, Repair makes another
	}
	return l, nil
}

// inheritFile returns a socket of the offer, and the address that it was given.
func inheritFile[Socket syscall.Conn, Opened interface{ Close() error }](
	offer *handover.Offer, name string, open func(*os.File) (Opened, error),
) (socket Socket, address string, err error) {
	descriptor, address := offer.Take(name)
	file := descriptor.File(name)
	if file == nil {
		return socket, "", fmt.Errorf("the running gateway did not pass on its %s socket", name)
	}
	defer file.Close()
	opened, err := open(file)
	if err != nil {
		return socket, "", fmt.Errorf("the running gateway's %s socket: %w", name, err)
	}
	socket, ok := any(opened).(Socket) // any: only an interface value can be asserted
	if !ok {
		return socket, "", errors.Join(fmt.Errorf("the running gateway's %s socket is a %T", name, opened), opened.Close())
	}
	return socket, address, nil
}

// ApplyMode gives an inherited link socket this process's --socket-mode.
func (s *Set) ApplyMode() error {
	if !s.Link.intact() {
		return nil // Repair makes it with that mode
	}
	s.widenDir(s.Link.path)
	return os.Chmod(s.Link.path, s.cfg.SocketMode)
}
