package operator

import (
	"cmp"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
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
		OutputPaths:       splitList(opts.LogOutputPaths),
		ErrorOutputPaths:  splitList(opts.LogErrorOutputPaths),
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
	return zapr.NewLogger(logger).WithName("controller"), nil
}
