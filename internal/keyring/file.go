package keyring

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf16"
)

const (
	// MaxKeys bounds the keys in a file. A rotation needs two.
	MaxKeys = 8
	// MaxFileBytes bounds a key file, comments included.
	MaxFileBytes = 64 << 10
)

// Generate returns a new key as a line for a key file, without the line end:
// 32 random bytes in base64.
func Generate() string {
	var k key
	_, _ = rand.Read(k[:]) // documented never to fail
	return base64.StdEncoding.EncodeToString(k[:])
}

// Load reads a key file; Parse describes it.
func Load(path string) (*Ring, error) {
	data, err := readFile(path)
	if err != nil {
		if _, notKey := Parse([]byte(path)); notKey == nil {
			return nil, errors.New("the key file's name is itself a key: put the key in a file, and give that file's path")
		}
		return nil, fmt.Errorf("cannot read the key file: %w", err)
	}
	ring, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("key file %s: %w", path, err)
	}
	return ring, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
}

// Parse reads one key from each line; the first is in use. A key may stand in
// quotes, '#' starts a comment, and a repeated key counts once. The text is
// UTF-8 or UTF-16, with any line ends.
func Parse(data []byte) (*Ring, error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("more than %d bytes is not a list of keys: check the path", MaxFileBytes)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(decodeText(data))
	var keys []key
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		k, err := parseKey(line)
		if err != nil {
			return nil, fmt.Errorf("line %d %w: put one key from `seamgate keygen` on each line", i+1, err)
		}
		if slices.Contains(keys, k) {
			continue
		}
		if len(keys) == MaxKeys {
			return nil, fmt.Errorf("line %d holds one key more than the limit of %d: remove those no longer in use", i+1, MaxKeys)
		}
		keys = append(keys, k)
	}
	if len(keys) == 0 {
		return nil, errors.New("there is no key: add a line from `seamgate keygen`")
	}
	return newRing(keys)
}

func parseKey(line string) (key, error) {
	line = strings.TrimRight(strings.TrimSpace(strings.Trim(line, `"'“”‘’`)), "=")
	raw, err := base64.RawStdEncoding.DecodeString(line)
	if err != nil {
		return key{}, errors.New("is not a key in base64")
	}
	if len(raw) != keyBytes {
		return key{}, fmt.Errorf("holds %d bytes where a key has %d", len(raw), keyBytes)
	}
	return key(raw), nil
}

// decodeText turns UTF-16, which Windows PowerShell's > writes, into UTF-8.
func decodeText(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
		return string(data)
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0:
		order = binary.BigEndian
	default:
		return string(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
