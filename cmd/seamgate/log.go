package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/seamgate/seamgate/internal/bounded"
	"github.com/seamgate/seamgate/internal/logqueue"
)

// Of the lines with one message, each second logs the first logBurst, and then
// one in logOneIn.
const (
	logBurst = 20
	logOneIn = 1000
)

// commandLogger returns the logger of a command that stays running. Neither it, nor
// the error that the command ends with, waits long for standard error. The command
// defers flush.
func commandLogger(cmd *cobra.Command, level zapcore.LevelEnabler, format string) (log *zap.Logger, flush func()) {
	// A log reader that goes away must not take the process with it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stderr := cmd.ErrOrStderr()
	cmd.Root().SetErr(boundedWriter{stderr})
	log, queue := logqueue.Wrap(newLogger(stderr, level, format))
	return log, queue.Flush
}

// boundedWriter gives up on a write that blocks.
type boundedWriter struct{ to io.Writer }

func (w boundedWriter) Write(p []byte) (int, error) {
	p = bytes.Clone(p) // the write may outlast this call
	return bounded.Call(context.Background(), logqueue.FlushTime, "standard error", func() (int, error) { return w.to.Write(p) }, nil)
}

func newLogger(w io.Writer, level zapcore.LevelEnabler, format string) *zap.Logger {
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime = zapcore.ISO8601TimeEncoder
	layout.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(layout)
	if format == "json" {
		encoder = zapcore.NewJSONEncoder(layout)
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, logBurst, logOneIn))
}
