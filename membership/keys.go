package membership

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/memberlist"
)

const keyBytes = 32

// keyring is never empty. A cluster without keys uses one that anyone can work
// out from its name. That hides nothing, but it makes a checksum of AES-GCM:
// stray bytes never reach memberlist's decoders, which allocate 100 MiB on the
// word of a 30-byte header and unpack nested compression.
type keyring struct {
	cluster string
	ring    *memberlist.Keyring
	setting sync.Mutex
}

func newKeyring(cluster string, keys [][]byte) (*keyring, error) {
	ring, err := memberlist.NewKeyring(nil, nil)
	if err != nil {
		return nil, err
	}
	k := &keyring{cluster: cluster, ring: ring}
	return k, k.set(keys)
}

func (k *keyring) set(keys [][]byte) error {
	for i, key := range keys {
		if len(key) != keyBytes {
			return fmt.Errorf("gossip key %d has %d bytes: it needs %d", i+1, len(key), keyBytes)
		}
	}
	if len(keys) == 0 {
		public := sha256.Sum256([]byte("seamgate gossip without a key\x00" + k.cluster))
		keys = [][]byte{public[:]}
	}
	k.setting.Lock()
	defer k.setting.Unlock()
	if err := k.add(keys); err != nil {
		return err
	}
	if err := k.ring.UseKey(keys[0]); err != nil {
		return err
	}
	// RemoveKey shifts a slice that readers hold without a lock, unless the key
	// is the last. So keys come off the end, and wanted ones are put back.
	unwanted := func(held []byte) bool {
		return !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, held) })
	}
	for held := k.ring.GetKeys(); slices.ContainsFunc(held, unwanted); held = k.ring.GetKeys() {
		if err := k.ring.RemoveKey(held[len(held)-1]); err != nil {
			return err
		}
	}
	return k.add(keys)
}

func (k *keyring) add(keys [][]byte) error {
	for _, key := range keys {
		if err := k.ring.AddKey(bytes.Clone(key)); err != nil {
			return err
		}
	}
	return nil
}

// sealPacket encrypts a message as memberlist does.
func (k *keyring) sealPacket(message []byte) ([]byte, error) {
	gcm, err := newGCM(k.ring.GetPrimaryKey())
	if err != nil {
		return nil, err
	}
	return gcm.Seal([]byte{sealVersion}, nil, message, []byte(k.cluster)), nil
}

func (k *keyring) opensPacket(sealed []byte) bool {
	_, ok := k.open(sealed, []byte(k.cluster))
	return ok
}

// open decrypts what passed isSealed.
func (k *keyring) open(sealed, covered []byte) ([]byte, bool) {
	for _, key := range k.ring.GetKeys() {
		if gcm, err := newGCM(key); err == nil {
			if message, err := gcm.Open(nil, nil, sealed[1:], covered); err == nil {
				return message, true
			}
		}
	}
	return nil, false
}

func newGCM(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
