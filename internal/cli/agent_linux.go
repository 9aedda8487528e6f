package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/truestack-dev/truestack/internal/agent"
	"github.com/truestack-dev/truestack/internal/agent/otlphttp"
	"github.com/truestack-dev/truestack/internal/profile/saved"
	"github.com/truestack-dev/truestack/internal/record"
	"github.com/truestack-dev/truestack/internal/version"
)

// Pyroscope takes the leaf off a stack that is deeper than this.
const storeDepth = 1000

type agentFlags struct {
	stackFlags
	samplingFlags
	hz               int
	options          agent.Options
	push, dir, spool string
	labels           []string
	maxDisk          byteSize
	sampleType       string
	commandLines     bool
	logFormat        string
	logLevel         slog.Level
}

func systemCommands() []*cobra.Command { return []*cobra.Command{agentCommand(), doctorCommand()} }

func agentCommand() *cobra.Command {
	f := agentFlags{samplingFlags: samplingFlags{memory: 64 << 20}, hz: 19, maxDisk: 256 << 20}
	f.filter.MaxDepth = storeDepth
	cmd := &cobra.Command{
		Use:   "agent [flags] (--push URL | --dir DIR) (-p PID | --cgroup PATH | -a)",
		Short: "Sample all day, and send each interval's profile to a store or a folder",
		Long: `Sample all day, and every interval push an OTLP profile over HTTP, or write a pprof file.

The standard OTEL_EXPORTER_OTLP_* variables give headers, certificates and timeouts, and can stand in
for --push. OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME give labels. While the store is down,
profiles wait on disk. SIGTERM flushes.`,
		Example: `  truestack agent -a --push http://localhost:4318
  OTEL_EXPORTER_OTLP_HEADERS='Authorization=Bearer%20TOKEN' truestack agent -a --push https://otel.example.com
  truestack agent -p 4312 --dir /var/tmp/profiles --interval 1m --label env=prod --listen :9464`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{logsRepeats: ""},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(f.check(cmd), f.readDestination(), f.readLabels()); err != nil {
				return err
			}
			logRepeats(cmd, f.options.Log)
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			f.options.Record = f.recordOptions(record.CPUTime(f.hz), f.moduleOptions())
			f.options.Record.CommandLines = f.commandLines
			f.options.Filter, f.options.MaxDisk = f.filter, int64(f.maxDisk)
			return agent.Run(ctx, f.options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.push, "push", "", "push to the OTLP endpoint at `URL`; one with no path gets /v1development/profiles")
	flags.StringVar(&f.dir, "dir", "", "write pprof files into `DIR`, and push nothing")
	flags.StringVar(&f.spool, "spool", "", "keep what is not yet pushed in `DIR` (default: in the cache folder)")
	flags.StringVar(&f.options.Tenant, "tenant", "", "spooled profiles belong to `NAME` and not to the credentials, so they outlast a change of token; it is not sent")
	flags.StringArrayVar(&f.options.Adopt, "adopt", nil, "also push what the spool holds for `OWNER`, as the log names it; may repeat")
	flags.StringVar(&f.sampleType, "sample-type", "samples", "push values as `TYPE`: samples, counts as Pyroscope wants them, or cpu, nanoseconds")
	flags.Var(&f.maxDisk, "max-disk", "delete the oldest profiles when the spool or --dir would be over `SIZE`")
	flags.DurationVar(&f.options.Interval, "interval", 15*time.Second, "make a profile every `TIME`")
	flags.StringVar(&f.options.Service, "service", "", "call every process the service `NAME` (default: its systemd service, or else its own name)")
	flags.StringArrayVar(&f.labels, "label", nil, "add the label `KEY=VALUE` to every profile; may repeat")
	flags.BoolVar(&f.commandLines, "command-lines", false, "keep each process's command line, which may hold secrets")
	flags.StringVar(&f.options.Listen, "listen", "", "serve /metrics and /healthz at `[HOST]:PORT`; with no host, on loopback")
	flags.StringVar(&f.logFormat, "log-format", "text", "log as `FORMAT` text or json")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "log from `LEVEL` up: debug, info, warn or error")
	registerRate(flags, &f.hz)
	f.samplingFlags.register(flags, "copy stacks with `METHOD` bpf or perf; auto is bpf where it is allowed")
	f.stackFlags.register(flags)
	return cmd
}

func (f *agentFlags) check(cmd *cobra.Command) error {
	const minInterval = 100 * time.Millisecond
	switch handling := (&slog.HandlerOptions{Level: f.logLevel}); strings.ToLower(f.logFormat) {
	case "text":
		f.options.Log = slog.New(slog.NewTextHandler(os.Stderr, handling))
	case "json":
		f.options.Log = slog.New(slog.NewJSONHandler(os.Stderr, handling))
	default:
		return usagef("--log-format must be text or json")
	}
	for _, name := range []string{"push", "spool", "tenant", "adopt", "sample-type", "max-depth", "view", "skip", "hide", "bottom"} {
		if f.dir != "" && cmd.Flags().Changed(name) {
			return usagef("--%s is for a store, and --dir only saves whole pprof files; leave out one of them", name)
		}
	}
	if f.sampleType != "samples" && f.sampleType != "cpu" {
		return usagef("--sample-type must be samples or cpu")
	}
	f.options.Counts = f.sampleType == "samples"
	for _, owner := range f.options.Adopt {
		if !agent.IsOwner(owner) {
			return usagef("--adopt needs an owner as the log names it: 16 hex digits, or unmarked")
		}
	}
	if record.Capture(f.capture) == record.CapturePtrace {
		return usagef("the agent never halts a process, as --capture ptrace would; use bpf or perf, or \"truestack record\"")
	}
	if f.options.Interval < minInterval {
		return usagef("--interval must be at least %v", minInterval)
	}
	return cmp.Or(checkRate(f.hz), f.samplingFlags.check(cmd.Flags(), "-p PID, --cgroup PATH or -a"), f.stackFlags.check())
}

func (f *agentFlags) readDestination() (err error) {
	f.options.Dir = cmp.Or(f.dir, f.spool)
	if f.dir != "" {
		return nil
	}
	f.options.Store, err = otlphttp.New(f.push, "truestack/"+version.String())
	if errors.Is(err, otlphttp.ErrNoEndpoint) {
		return usagef("give --push URL or --dir DIR, or set OTEL_EXPORTER_OTLP_ENDPOINT")
	} else if err != nil {
		return usageError{err}
	}
	return nil
}

func (f *agentFlags) readLabels() error {
	labels, err := otlphttp.ParsePairs(os.Getenv("OTEL_RESOURCE_ATTRIBUTES"))
	if err != nil {
		return usagef("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	o := &f.options
	o.Service = cmp.Or(o.Service, os.Getenv("OTEL_SERVICE_NAME"), labels["service.name"])
	for _, label := range f.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return usagef("--label needs KEY=VALUE, not %q", label)
		}
		labels[key] = value
		if key == "service.name" {
			o.Service = value
		}
	}
	hostname, _ := os.Hostname() // without one there is no such label
	o.Host, o.Labels = cmp.Or(labels["host.name"], hostname), labels
	delete(labels, "service.name")
	delete(labels, "host.name")
	for key := range labels {
		if f.dir != "" && saved.IsOwnLabel(key) {
			return usagef("the label %q is one that every pprof file has; give yours another name", key)
		}
	}
	return nil
}
