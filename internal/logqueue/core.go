package logqueue

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// core leaves levels and sampling to the destination, and puts off only the write.
type core struct {
	destination zapcore.Core
	queue       *Queue
}

func (c core) Enabled(level zapcore.Level) bool { return c.destination.Enabled(level) }

func (c core) With(fields []zapcore.Field) zapcore.Core {
	return core{c.destination.With(fields), c.queue}
}

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	if checked := c.destination.Check(entry, nil); checked != nil {
		c.queue.add(line{checked, snapshot(fields)})
	}
	if entry.Level > zap.ErrorLevel {
		c.queue.Flush() // the process may be about to end
	}
	return nil
}

func (c core) Sync() error {
	c.queue.Flush()
	return nil
}

// snapshot copies what fields only point to, since the caller may change that
// before the line is written. Errors are taken not to change.
func snapshot(fields []zapcore.Field) []zapcore.Field {
	copies := make([]zapcore.Field, 0, len(fields))
	for _, field := range fields {
		switch field.Type {
		case zapcore.StringerType, zapcore.ByteStringType, zapcore.ArrayMarshalerType, zapcore.ObjectMarshalerType, zapcore.InlineMarshalerType:
			values := zapcore.NewMapObjectEncoder()
			field.AddTo(values)
			for key, value := range values.Fields {
				copies = append(copies, zap.Any(key, value))
			}
		default:
			copies = append(copies, field)
		}
	}
	return copies
}
