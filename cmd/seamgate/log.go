package main

import (
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Of the lines with one message, each second logs the first logBurst, and then
// one in logOneIn.
const (
	logBurst = 20
	logOneIn = 1000
)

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
