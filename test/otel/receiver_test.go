// Package otel_test pushes profiles to the OpenTelemetry Collector's own receiver.
package otel_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// A store keeps what the receiver has decoded.
type store struct {
	address string

	mu       sync.Mutex
	profiles []decoded
}

type decoded struct {
	start      int64
	valueType  string
	periodType string
	attributes map[string]any
	stacks     testprog.Folded
}

func newStore(t *testing.T) *store {
	t.Helper()
	// The port is freed and bound again later, so it is on a loopback address that no other test takes ports on.
	listener, err := net.Listen("tcp", "127.0.0.77:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return &store{address: listener.Addr().String()}
}

// start runs a receiver until stop is called or the test ends.
func (s *store) start(t *testing.T) (stop func()) {
	t.Helper()
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	settings := map[string]any{"protocols": map[string]any{"http": map[string]any{"endpoint": s.address}}}
	if err := confmap.NewFromStringMap(settings).Unmarshal(config); err != nil {
		t.Fatal(err)
	}
	consumer, err := xconsumer.NewProfiles(s.consume)
	if err != nil {
		t.Fatal(err)
	}
	receiver, err := factory.CreateProfiles(t.Context(), receivertest.NewNopSettings(factory.Type()), config, consumer)
	if err == nil {
		err = receiver.Start(t.Context(), componenttest.NewNopHost())
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		if err := receiver.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func (s *store) consume(_ context.Context, request pprofile.Profiles) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := request.Dictionary()
	text := func(index int32) string { return d.StringTable().At(int(index)) }
	for _, resource := range request.ResourceProfiles().All() {
		for _, p := range resource.ScopeProfiles().At(0).Profiles().All() {
			got := decoded{
				start: int64(p.Time()), attributes: resource.Resource().Attributes().AsRaw(), stacks: testprog.Folded{},
				valueType:  text(p.SampleType().TypeStrindex()) + "/" + text(p.SampleType().UnitStrindex()),
				periodType: text(p.PeriodType().TypeStrindex()) + "/" + text(p.PeriodType().UnitStrindex()),
			}
			perSample := int64(1)
			if got.valueType == got.periodType {
				perSample = p.Period()
			}
			for _, sample := range p.Samples().All() {
				var names []string
				for _, location := range d.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
					for _, line := range d.LocationTable().At(int(location)).Lines().All() {
						names = append(names, text(d.FunctionTable().At(int(line.FunctionIndex())).NameStrindex()))
					}
				}
				slices.Reverse(names)
				got.stacks[strings.Join(names, ";")] += int(sample.Values().At(0) / perSample)
			}
			s.profiles = append(s.profiles, got)
		}
	}
	return nil
}

func (s *store) received() []decoded {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.profiles)
}

func (s *store) stacks() testprog.Folded {
	all := testprog.Folded{}
	for _, p := range s.received() {
		for stack, count := range p.stacks {
			all[stack] += count
		}
	}
	return all
}
