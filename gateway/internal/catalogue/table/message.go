package table

import (
	"errors"
	"fmt"
	"time"

	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/listing"
	"github.com/seamgate/seamgate/internal/tagged"
)

// Message is all that catalogues say to each other. A broadcast, a full exchange
// and a takeover have only Updates.
type Message struct {
	// Node and From are the sender, and To is the boot that it addresses.
	Node     string
	From, To ident.ID
	// Version is that of the sender's page. Holds is the version that the sender
	// has of the receiver's, or zero.
	Version, Holds uint64
	// Ask wants an answer, and Stream wants it by stream, since packets get none.
	Ask, Stream bool
	Updates     []Update
}

// The tags of a message, an update and a service. A number is never reused.
const (
	tagNode tagged.Tag = iota + 1
	tagFrom
	tagTo
	tagVersion
	tagHolds
	tagAsk
	tagStream
	tagUpdate
)

const (
	tagPageNode tagged.Tag = iota + 1
	tagPageBoot
	tagPageVersion
	tagPageBase
	tagPageDraining
	tagPageStarting
	tagPageService
	tagPageRemoved
	tagPageDownMillis
)

const (
	tagServiceName tagged.Tag = iota + 1
	tagServiceInstance
	tagServiceState
)

// maxDownMillis keeps sums of durations far from overflow.
const maxDownMillis = 1 << 40

// Encode returns the message's bytes.
func (m *Message) Encode() []byte {
	list := tagged.ID(tagged.ID(tagged.String(nil, tagNode, m.Node), tagFrom, m.From), tagTo, m.To)
	list = tagged.Uint(tagged.Uint(list, tagVersion, m.Version), tagHolds, m.Holds)
	list = tagged.Flag(tagged.Flag(list, tagAsk, m.Ask), tagStream, m.Stream)
	for i := range m.Updates {
		list = m.Updates[i].appendTo(list)
	}
	return list
}

// Packet returns the message's bytes, or nil if it has to go by stream.
func (m *Message) Packet() []byte {
	if m.Stream || len(m.Updates) > 0 && m.Updates[0].leastBytes() > PacketBytes {
		return nil
	}
	if list := m.Encode(); len(list) <= PacketBytes {
		return list
	}
	return nil
}

// EncodeWithin returns a message of as many of the updates as fit in limitBytes.
func EncodeWithin(updates []Update, limitBytes int) (list []byte) {
	for i := range updates {
		if updates[i].leastBytes() > limitBytes-len(list) {
			continue
		}
		if longer := updates[i].appendTo(list); len(longer) <= limitBytes {
			list = longer
		}
	}
	return list
}

// leastBytes spares the encoding of an update that cannot fit.
func (u *Update) leastBytes() (total int) {
	for i := range u.Services {
		total += len(u.Services[i].Name)
		if !u.Services[i].Instance.IsZero() {
			total += len(ident.ID{})
		}
	}
	return total
}

func (u *Update) appendTo(message []byte) []byte {
	list := tagged.ID(tagged.String(nil, tagPageNode, u.Node), tagPageBoot, u.Boot)
	list = tagged.Uint(tagged.Uint(list, tagPageVersion, u.Version), tagPageBase, u.Base)
	list = tagged.Flag(tagged.Flag(list, tagPageDraining, u.Draining), tagPageStarting, u.Starting)
	var fields []byte
	for _, s := range u.Services {
		fields = tagged.ID(tagged.String(fields[:0], tagServiceName, s.Name), tagServiceInstance, s.Instance)
		fields = tagged.Uint(fields, tagServiceState, uint64(s.State))
		list = tagged.Bytes(list, tagPageService, fields)
	}
	for _, name := range u.Removed {
		list = tagged.String(list, tagPageRemoved, name)
	}
	list = tagged.Uint(list, tagPageDownMillis, uint64(u.DownFor.Milliseconds()))
	return tagged.Bytes(message, tagUpdate, list)
}

// Parse is the inverse of Encode. The result shares no memory with list.
func Parse(list []byte) (Message, error) {
	var m Message
	r := tagged.NewReader(list)
	for r.Next() {
		switch r.Tag() {
		case tagNode:
			m.Node = r.Text()
		case tagFrom:
			m.From = r.ID()
		case tagTo:
			m.To = r.ID()
		case tagVersion:
			m.Version = r.Uint()
		case tagHolds:
			m.Holds = r.Uint()
		case tagAsk:
			m.Ask = r.Flag()
		case tagStream:
			m.Stream = r.Flag()
		case tagUpdate:
			u, err := parseUpdate(r.Bytes())
			if err != nil {
				return Message{}, err
			}
			m.Updates = append(m.Updates, u)
		}
	}
	if r.Err() != nil {
		return Message{}, r.Err()
	}
	return m, nil
}

func parseUpdate(list []byte) (u Update, err error) {
	r := tagged.NewReader(list)
	for err == nil && r.Next() {
		switch r.Tag() {
		case tagPageNode:
			u.Node = string(r.Bytes())
		case tagPageBoot:
			u.Boot = r.ID()
		case tagPageVersion:
			u.Version = r.Uint()
		case tagPageBase:
			u.Base = r.Uint()
		case tagPageDraining:
			u.Draining = r.Flag()
		case tagPageStarting:
			u.Starting = r.Flag()
		case tagPageService:
			err = u.addService(r.Bytes())
		case tagPageRemoved:
			err = u.addRemoved(string(r.Bytes()))
		case tagPageDownMillis:
			u.DownFor = time.Duration(min(r.Uint(), maxDownMillis)) * time.Millisecond
		}
	}
	if err = errors.Join(err, r.Err(), ident.CheckName("node", u.Node)); err == nil && (u.Boot.IsZero() || u.Version <= u.Base) {
		err = fmt.Errorf("an update of node %s has no boot, or no new version", u.Node)
	}
	return u, err
}

func (u *Update) addService(list []byte) error {
	var s Service
	r := tagged.NewReader(list)
	for r.Next() {
		switch r.Tag() {
		case tagServiceName:
			s.Name = string(r.Bytes())
		case tagServiceInstance:
			s.Instance = r.ID()
		case tagServiceState:
			if s.State = listing.State(r.Uint()); s.State > listing.Absent {
				s.State = listing.Unfit
			}
		}
	}
	last := ""
	if n := len(u.Services); n > 0 {
		last = u.Services[n-1].Name
	}
	u.Services = append(u.Services, s)
	return errors.Join(r.Err(), checkNext(last, s.Name, len(u.Services)))
}

func (u *Update) addRemoved(name string) error {
	last := ""
	if n := len(u.Removed); n > 0 {
		last = u.Removed[n-1]
	}
	u.Removed = append(u.Removed, name)
	return checkNext(last, name, len(u.Removed))
}

// checkNext checks a name that follows last, and makes a list of count.
func checkNext(last, name string, count int) error {
	switch err := ident.CheckName("service", name); {
	case err != nil:
		return err
	case name <= last:
		return fmt.Errorf("service %s is out of order", name)
	case count > MaxServices:
		return fmt.Errorf("an update has over %d services", MaxServices)
	}
	return nil
}
