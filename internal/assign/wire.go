package assign

import (
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/perkey/perkey/internal/grouppb"
)

const version = 1

// Report is what a member tells the leader when it joins.
type Report struct {
	// Standbys is how many standby copies each partition should have. The group follows the highest.
	Standbys int
	// Stateful says that the member keeps state. One that does not is ready for any partition, and tails none.
	Stateful bool
	// Lags says, for each partition of which the member holds a local copy, how many changelog offsets that is behind.
	Lags map[int32]int64
}

// Advice is what the leader tells a member besides its partitions. Both lists ascend.
type Advice struct {
	// Standby lists the partitions whose changelog the member should tail.
	Standby []int32
	// Warm lists those of Standby that will move to the member. It asks for a rebalance when one has caught up.
	Warm []int32
}

// EncodeReport returns a report's bytes.
func EncodeReport(r Report) []byte {
	standbys := uint32(min(max(r.Standbys, 0), math.MaxInt32))
	return marshal(&grouppb.Report{Version: version, Standbys: standbys, Stateful: r.Stateful, Lags: r.Lags})
}

// DecodeReport returns the report in data, or an empty one if it cannot be read.
func DecodeReport(data []byte) Report {
	var r grouppb.Report
	if proto.Unmarshal(data, &r) != nil || r.GetVersion() != version {
		return Report{}
	}
	return Report{Standbys: int(min(r.GetStandbys(), math.MaxInt32)), Stateful: r.GetStateful(), Lags: r.GetLags()}
}

// EncodeAdvice returns advice's bytes.
func EncodeAdvice(a Advice) []byte {
	return marshal(&grouppb.Advice{Version: version, Standby: a.Standby, Warm: a.Warm})
}

// DecodeAdvice returns the advice in data, or none if it cannot be read.
func DecodeAdvice(data []byte) Advice {
	var a grouppb.Advice
	if proto.Unmarshal(data, &a) != nil || a.GetVersion() != version {
		return Advice{}
	}
	return Advice{Standby: a.GetStandby(), Warm: a.GetWarm()}
}

func marshal(m proto.Message) []byte {
	// Marshalling fails only on strings and required fields, and these messages have neither.
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return data
}
