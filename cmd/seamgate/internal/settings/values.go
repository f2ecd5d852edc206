package settings

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/seamgate/seamgate/internal/ident"
)

func parseText(text string) (string, error) { return text, nil }

func nameOf(what string) func(string) (string, error) {
	return func(text string) (string, error) { return text, ident.CheckName(what, text) }
}

// parsePath makes the path absolute, for peers and services that have another
// working directory. No shell expands the ~ of a file or of --flag=~/path.
func parsePath(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if rest, ok := strings.CutPrefix(text, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand %q: %w", text, err)
		}
		text = filepath.Join(home, rest)
	}
	return filepath.Abs(text)
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseInt(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return n, nil
}

// ParseDuration reads 500ms, 60 s, 1m30s or 0.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(unitAfterSpace.ReplaceAllString(strings.ToLower(text), "$1"))
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration: give a number and a unit, such as 500ms, 60s or 2m", text)
	}
	return d, nil
}

var (
	unitAfterSpace = regexp.MustCompile(` ([a-zµ])`)
	sizePattern    = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])(ib|i|b)?|b)?$`)
)

// ParseSize reads a number of bytes. K, Ki and KiB are 1024 of them, and KB is
// 1000; likewise M, G and T.
func ParseSize(text string) (int64, error) {
	match := sizePattern.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size: write it like 4096, 64KiB, 256MiB or 1.5GiB", text)
	}
	size, _ := strconv.ParseFloat(match[1], 64) // out of range is +Inf
	prefix, base := match[2], 1024.0
	if match[3] == "b" {
		base = 1000
	}
	if prefix != "" {
		size *= math.Pow(base, float64(1+strings.Index("kmgt", prefix)))
	} else if size != math.Trunc(size) {
		return 0, fmt.Errorf("%q is not a whole number of bytes: add a unit, such as MiB", text)
	}
	if size >= math.MaxInt64 {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return int64(math.Round(size)), nil
}

func formatMiB(sizeBytes int64) string { return fmt.Sprintf("%dMiB", sizeBytes>>20) }

func parseMode(text string) (os.FileMode, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 9)
	if err != nil {
		return 0, fmt.Errorf("%q is not an octal mode, such as 0600 or 0660", text)
	}
	return os.FileMode(mode), nil
}

func formatMode(mode os.FileMode) string { return fmt.Sprintf("%04o", uint32(mode)) }

func parseLevel(text string) (zapcore.Level, error) {
	level, err := zapcore.ParseLevel(text)
	if err != nil {
		return 0, fmt.Errorf("unknown level %q: use debug, info, warn or error", text)
	}
	return level, nil
}

func parseLogFormat(text string) (string, error) {
	if format := strings.ToLower(text); format == "console" || format == "json" {
		return format, nil
	}
	return "", fmt.Errorf("unknown format %q: use console or json", text)
}
