package engine

// Host is one member of the cluster, as a place where this member's keys run.
type Host struct {
	Address string
	// Self marks this member. Reachable says that the member would be sent keys now.
	Self, Reachable bool
	// Capacity is the member's cap on handlers, its own and hosted together.
	Capacity int
	// InFlight and Done count the calls of this member's keys that run there, and that have ended there.
	InFlight int
	Done     int64
	// Hosted counts the calls that this member has run for that one.
	Hosted int64
}

// Hosts says where the member's keys run: this member first, then the others by address. It is empty without a cluster.
func (m *Member) Hosts() []Host { return nil }
