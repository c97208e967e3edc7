// Package window aggregates each key's records in tumbling, hopping or session windows of event time.
//
// An [Aggregate] is an ordinary processor, made of state and event-time timers. It owns which windows a record belongs
// to and when each closes, and knows nothing of where records come from or results go. See docs/windows.md.
package window
