package sockets

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync/atomic"

	"github.com/seamgate/seamgate/internal/rundir"
)

// portTries bounds the search for a port that is free for both TCP and UDP.
const portTries = 20

// Config holds the gateway's settings of the same names.
type Config struct {
	Dir, Listen, HTTP string
	SocketMode        os.FileMode
}

// Set is what a gateway holds of its host, apart from the forwarder's sockets.
type Set struct {
	// TCP and UDP share the port of --listen.
	TCP *net.TCPListener
	UDP *net.UDPConn
	// Link, Admin and Takeover are in the run directory.
	Link, Admin, Takeover *Listener
	// HTTP is nil without --http.
	HTTP *net.TCPListener

	cfg  Config
	lock *os.File
	// lockFile is the identity of lock, and dir the directory as it was last seen.
	lockFile atomic.Pointer[fs.FileInfo]
	dir      fs.FileInfo
}

// Open locks the run directory and listens on every socket.
func Open(cfg Config) (*Set, error) {
	s := &Set{cfg: cfg}
	lock, err := lockDir(cfg.Dir, cfg.SocketMode)
	if err == nil {
		err = s.holdLock(lock)
	}
	if err != nil {
		return nil, err
	}
	// That file has the rights that the last gateway's socket had.
	s.widenDir(rundir.InstancesFile(cfg.Dir))
	s.NoteDirectory()
	if err = s.listenPort(cfg.Listen); err == nil {
		s.Link, err = listenUnix(rundir.LinkSocket(cfg.Dir), cfg.SocketMode)
	}
	if err == nil {
		s.Admin, err = listenUnix(rundir.AdminSocket(cfg.Dir), 0o600)
	}
	if err == nil {
		s.Takeover, err = listenUnix(rundir.TakeoverSocket(cfg.Dir), 0o600)
	}
	if err == nil {
		err = s.listenHTTP(cfg.HTTP)
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

func (s *Set) listenPort(address string) error {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("--listen %s: %w", address, err)
	}
	for range portTries {
		if s.TCP, err = net.ListenTCP("tcp", at); err != nil {
			break
		}
		bound, _ := s.TCP.Addr().(*net.TCPAddr)
		if s.UDP, err = net.ListenUDP("udp", &net.UDPAddr{IP: at.IP, Port: bound.Port, Zone: at.Zone}); err == nil {
			return nil
		}
		_ = s.TCP.Close() // nothing was accepted on it
		if s.TCP = nil; at.Port != 0 {
			break
		}
	}
	return fmt.Errorf("%w: choose another address with --listen", err)
}

func (s *Set) listenHTTP(address string) error {
	if address == "" {
		return nil
	}
	at, err := net.ResolveTCPAddr("tcp", address)
	if err == nil {
		s.HTTP, err = net.ListenTCP("tcp", at)
	}
	if err != nil {
		return fmt.Errorf("%w: choose another address with --http", err)
	}
	return nil
}

// HTTPAddress is empty without --http.
func (s *Set) HTTPAddress() string {
	if s.HTTP == nil {
		return ""
	}
	return s.HTTP.Addr().String()
}

// listeners returns those of the run directory that are open.
func (s *Set) listeners() []*Listener {
	return slices.DeleteFunc([]*Listener{s.Link, s.Admin, s.Takeover}, func(l *Listener) bool { return l == nil })
}

// Remove closes the sockets and takes those that are still its own out of the directory.
// The lock file stays: were it removed, two gateways could each lock a file of that name.
func (s *Set) Remove() error {
	var err error
	for _, l := range s.listeners() {
		if !l.intact() {
			continue
		}
		if removal := os.Remove(l.path); !errors.Is(removal, fs.ErrNotExist) {
			err = errors.Join(err, removal)
		}
	}
	s.Close()
	return err
}

// Close gives up this process's hold on the sockets. Some may be closed already.
func (s *Set) Close() {
	if s.TCP != nil {
		_, _ = s.TCP.Close(), s.UDP.Close()
	}
	for _, listener := range s.listeners() {
		_ = listener.Close()
	}
	if s.HTTP != nil {
		_ = s.HTTP.Close()
	}
	_ = s.lock.Close()
}
