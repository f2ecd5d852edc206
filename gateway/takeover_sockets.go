package gateway

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"go.uber.org/zap"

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

// lend lists the sockets for an offer. They stay this process's as well.
func (s *sockets) lend(cfg *Config) (files []handover.File, err error) {
	add := func(name, address string, conn syscall.Conn) {
		descriptor, borrowErr := handover.Borrow(conn)
		files, err = append(files, handover.File{Name: name, Address: address, Descriptor: descriptor}), errors.Join(err, borrowErr)
	}
	add(fileLock, "", s.lock)
	add(fileLink, "", s.link)
	add(fileAdmin, "", s.admin)
	add(fileTakeover, "", s.takeover)
	add(fileTCP, cfg.Listen, s.tcp)
	add(fileUDP, cfg.Listen, s.udp)
	if s.http != nil {
		add(fileHTTP, cfg.HTTP, s.http)
	}
	return files, err
}

// inheritSockets is openSockets for a successor. The lock belongs to the open
// file, so it is never free between the two processes.
func inheritSockets(cfg *Config, offer *handover.Offer) (*sockets, error) {
	lock, _ := offer.Take(fileLock)
	s := &sockets{dir: cfg.Dir, lock: lock.File(rundir.LockFile(cfg.Dir))}
	if s.lock == nil {
		return nil, errors.New("the running gateway did not pass on the directory's lock")
	}
	var errs [5]error
	s.link, _, errs[0] = inheritFile[*net.UnixListener](offer, fileLink, net.FileListener)
	s.admin, _, errs[1] = inheritFile[*net.UnixListener](offer, fileAdmin, net.FileListener)
	s.takeover, _, errs[2] = inheritFile[*net.UnixListener](offer, fileTakeover, net.FileListener)
	errs[3] = s.inheritPort(cfg.Listen, offer)
	errs[4] = s.inheritHTTP(cfg.HTTP, offer)
	if err := errors.Join(errs[:]...); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sockets) inheritPort(address string, offer *handover.Offer) error {
	tcp, configured, err := inheritFile[*net.TCPListener](offer, fileTCP, net.FileListener)
	if err != nil {
		return err
	}
	if address != configured && address != tcp.Addr().String() {
		return errors.Join(tcp.Close(), s.listenPort(address))
	}
	if s.udp, _, err = inheritFile[*net.UDPConn](offer, fileUDP, net.FilePacketConn); err != nil {
		return errors.Join(err, tcp.Close())
	}
	s.tcp = tcp
	return nil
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

func (s *sockets) applyMode(mode os.FileMode, log *zap.Logger) {
	if err := os.Chmod(rundir.LinkSocket(s.dir), mode); err != nil {
		log.Warn("the link socket keeps its old --socket-mode", zap.Error(err))
	}
}
