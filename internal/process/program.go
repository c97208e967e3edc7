package process

import (
	"errors"
	"io"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/perkey/perkey/internal/core"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/router"
)

// Program is all that an app does with records. It does not change once the app runs.
type Program struct {
	Group  string
	Inputs []Input
	// Outputs holds the declared topics by name, and States the declared prefixes of entry names.
	Outputs map[string]*Destination
	States  map[string]struct{}
	// Changelog is nil if the app keeps no state, and DeadLetters unless that is its policy.
	Changelog, DeadLetters *Destination
	Timers                 bool

	Partitioner    router.Partitioner
	AttemptTimeout time.Duration
}

// Input is a topic with the processor for its records.
type Input struct {
	Topic string
	Step
}

// Ordering says which records wait for each other.
type Ordering uint8

// The orderings.
const (
	ByKey Ordering = iota
	ByFunction
	ByPartition
	Unordered
)

// Step is a processor without its types.
type Step struct {
	Ordering Ordering
	// OrderOf returns the ordering key of a record under ByFunction.
	OrderOf func(Delivery) (string, error)
	Uses    []Resource
	// Shared handles every key. If it is nil, New makes a processor for each.
	Shared Processor
	New    func(ctx Context, key []byte) (Processor, error)
	Timers bool
}

// Processor handles records and timers.
type Processor interface {
	Process(Context, Delivery) error
	Fire(Context, Alarm) error
	io.Closer
}

// Delivery is a record with its place.
type Delivery struct {
	*core.Task
	kafka.TopicPartition
}

// Resource is something that a processor uses, and that the app must prepare.
type Resource interface {
	Declare() Declaration
}

// Declaration describes a resource: an output topic, or the prefix of some state entries.
type Declaration struct {
	Output, State string
	Err           error
}

// Declare returns a resource's declaration, with an error if it is nil.
func Declare(r Resource) Declaration {
	if v := reflect.ValueOf(r); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return Declaration{Err: errors.New("one of the resources that it uses is nil")}
	}
	return r.Declare()
}

// Destination is a topic that effects write to.
type Destination struct {
	Topic  string
	limits atomic.Pointer[Limits]
}

// Limits is what a topic takes.
type Limits struct {
	Partitions      int32
	MaxMessageBytes int
	Compacted       bool
}

// Limit sets what the topic takes from now on. It must have been called before any run.
func (d *Destination) Limit(limits Limits) { d.limits.Store(&limits) }

// Destinations returns every topic that effects write to.
func (p *Program) Destinations() []*Destination {
	var all []*Destination
	for _, d := range p.Outputs {
		all = append(all, d)
	}
	for _, d := range []*Destination{p.Changelog, p.DeadLetters} {
		if d != nil {
			all = append(all, d)
		}
	}
	return all
}
