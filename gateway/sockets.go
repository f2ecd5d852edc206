package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/seamgate/seamgate/fabric/shm"
	"github.com/seamgate/seamgate/internal/rundir"
)

// portTries bounds the search for a port that is free for both TCP and UDP.
const portTries = 20

// sockets is what a gateway holds of its host, apart from the forwarder's.
type sockets struct {
	dir         string
	lock        *os.File
	tcp         *net.TCPListener
	udp         *net.UDPConn
	link, admin *net.UnixListener
	takeover    *net.UnixListener
	http        *net.TCPListener // nil without --http
}

func openSockets(cfg *Config) (*sockets, error) {
	s := &sockets{dir: cfg.Dir}
	var err error
	if s.lock, err = lockDir(cfg.Dir, cfg.SocketMode); err != nil {
		return nil, err
	}
	if err = s.listenPort(cfg.Listen); err == nil {
		s.link, err = listenUnix(rundir.LinkSocket(cfg.Dir), cfg.SocketMode)
	}
	if err == nil {
		s.admin, err = listenUnix(rundir.AdminSocket(cfg.Dir), 0o600)
	}
	if err == nil {
		s.takeover, err = listenUnix(rundir.TakeoverSocket(cfg.Dir), 0o600)
	}
	if err == nil {
		err = s.listenHTTP(cfg.HTTP)
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

func (s *sockets) listenPort(address string) error {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("--listen %s: %w", address, err)
	}
	for range portTries {
		if s.tcp, err = net.ListenTCP("tcp", at); err != nil {
			break
		}
		bound, _ := s.tcp.Addr().(*net.TCPAddr)
		if s.udp, err = net.ListenUDP("udp", &net.UDPAddr{IP: at.IP, Port: bound.Port, Zone: at.Zone}); err == nil {
			return nil
		}
		_ = s.tcp.Close() // nothing was accepted on it
		if s.tcp = nil; at.Port != 0 {
			break
		}
	}
	return fmt.Errorf("%w: choose another address with --listen", err)
}

// listenUnix replaces a socket that a killed gateway left; the directory's lock
// shows that none is using it.
func listenUnix(path string, mode os.FileMode) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := shm.Listen(path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// remove closes the sockets and takes them out of the directory. The lock file
// stays: were it removed, two gateways could each lock a file of that name.
func (s *sockets) remove() error {
	var err error
	for _, path := range []string{rundir.LinkSocket(s.dir), rundir.AdminSocket(s.dir), rundir.TakeoverSocket(s.dir)} {
		if removal := os.Remove(path); !errors.Is(removal, fs.ErrNotExist) {
			err = errors.Join(err, removal)
		}
	}
	s.close()
	return err
}

// close gives up this process's hold on the sockets. Some are closed already.
func (s *sockets) close() {
	if s.tcp != nil {
		_, _ = s.tcp.Close(), s.udp.Close()
	}
	for _, listener := range []*net.UnixListener{s.link, s.admin, s.takeover} {
		if listener != nil {
			_ = listener.Close()
		}
	}
	if s.http != nil {
		_ = s.http.Close()
	}
	_ = s.lock.Close()
}
