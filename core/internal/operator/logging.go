package operator

import (
	"cmp"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/dovetail-autoscaler/dovetail/core/internal/view/cmdline"
)

// newLogger returns a JSON logger with the field names that Karpenter's log pipelines expect.
func newLogger(opts *Options) (logr.Logger, error) {
	level, err := zap.ParseAtomicLevel(cmp.Or(opts.LogLevel, "info"))
	if err != nil {
		return logr.Logger{}, fmt.Errorf("--log-level: %w", err)
	}
	logger, err := zap.Config{
		Level:             level,
		Encoding:          "json",
		DisableCaller:     true,
		DisableStacktrace: true,
		OutputPaths:       cmdline.SplitList(opts.LogOutputPaths),
		ErrorOutputPaths:  cmdline.SplitList(opts.LogErrorOutputPaths),
		EncoderConfig: zapcore.EncoderConfig{
			LevelKey:       "level",
			TimeKey:        "time",
			NameKey:        "logger",
			MessageKey:     "message",
			EncodeLevel:    zapcore.CapitalLevelEncoder,
			EncodeTime:     zapcore.ISO8601TimeEncoder,
			EncodeDuration: zapcore.StringDurationEncoder,
		},
	}.Build()
	if err != nil {
		return logr.Logger{}, fmt.Errorf("opening --log-output-paths and --log-error-output-paths: %w", err)
	}
	return logr.New(calmStop{zapr.NewLogger(logger).WithName("controller").GetSink()}), nil
}

// calmStop drops the error that controller-runtime logs when it gives up the Lease on purpose.
// A Lease that is truly lost is returned by the manager instead.
type calmStop struct{ logr.LogSink }

func (s calmStop) Error(err error, message string, values ...any) {
	if err == nil || err.Error() != "leader election lost" || message != "error received after stop sequence was engaged" {
		s.LogSink.Error(err, message, values...)
	}
}

func (s calmStop) WithValues(values ...any) logr.LogSink {
	return calmStop{s.LogSink.WithValues(values...)}
}
