package engine

import (
	"context"
	"slices"
	"time"

	"github.com/perkey/perkey/internal/assign"
	"github.com/perkey/perkey/internal/kafka"
)

// balancer is the member's part in perkey's own assignment protocol.
type balancer struct{ *Member }

// Balance implements kafka.Balancer.
func (balancer) Balance(members []kafka.Member, partitions int32) map[string]kafka.Share {
	return assign.Balance(members, partitions)
}

// Report implements kafka.Balancer.
func (b balancer) Report() []byte {
	report := assign.Report{Standbys: b.config.Standbys, Stateful: b.env.Changelog != "", Lags: map[int32]int64{}}
	b.locked(func() {
		for number := range b.onDisk {
			report.Lags[number] = unknownLag
		}
		for number, o := range b.owners {
			if lag, known := o.lag(); known {
				report.Lags[number] = lag
			}
		}
		b.reported = report.Lags
	})
	if b.cluster != nil {
		report.Card = new(b.cluster.ownCard())
	}
	return assign.EncodeReport(report)
}

func (o *owner) lag() (int64, bool) {
	if o.copy == nil {
		return 0, false
	}
	offset, end, known := o.copy.Progress()
	if lag := end - offset; o.role == nil || o.role.mode != unused || time.Since(o.role.since) < freshFor {
		return lag, known
	}
	return unknownLag, known
}

// A copy that nobody updates counts as caught up for a moment, and then as better than none.
const (
	freshFor   = 2 * time.Second
	unknownLag = 4 * assign.CaughtUp
)

// Advised implements kafka.Balancer.
func (b balancer) Advised(encoded []byte) {
	advice := assign.DecodeAdvice(encoded)
	if b.cluster != nil {
		b.cluster.advised(advice.Roster, encoded != nil)
	}
	b.locked(func() {
		b.warming = advice.Warm
		for _, number := range advice.Standby {
			b.owner(number)
		}
		for number, o := range b.owners {
			_, o.standby = slices.BinarySearch(advice.Standby, number)
			o.recast(false)
		}
	})
}

// claimWarm asks for a rebalance when partitions that are to move here have caught up.
func (m *Member) claimWarm(ctx context.Context) {
	// Waiting a little for the rest moves them in one rebalance.
	const patience = 2 * time.Second
	var firstReady time.Time
	for await(ctx, m.caughtUp) && ctx.Err() == nil {
		ready, behind := 0, 0
		m.locked(func() {
			for _, number := range m.warming {
				reported, wasKnown := m.reported[number]
				if lag, known := m.owners[number].lag(); !known || lag > assign.CaughtUp {
					behind++
				} else if !wasKnown || reported > assign.CaughtUp {
					ready++
				}
			}
		})
		switch {
		case ready == 0:
			firstReady = time.Time{}
		case behind == 0 || !firstReady.IsZero() && time.Since(firstReady) > patience:
			m.locked(func() { m.warming = nil })
			m.env.Client.Rebalance()
		case firstReady.IsZero():
			firstReady = time.Now()
		}
	}
}
