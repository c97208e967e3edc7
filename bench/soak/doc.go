// Command soak runs three exactly-once workers on three real brokers under a seeded schedule of faults, and checks
// that every record took effect once and in order:
//
//	go run ./bench/soak --duration 30m --seed 1
//
// With --cluster the workers run each other's keys, and the links between them fail too.
//
// It needs Linux, Java and Maven. It sees the workers only as processes and through their topics. The seed fixes the
// records, and each lane's faults, victims and pauses, but not how the lanes interleave.
package main
