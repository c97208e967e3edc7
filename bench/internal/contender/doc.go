// Package contender is the Go contenders, and what the runner and a contender's process say to each other. It must not
// know which workloads there are, or how figures are worked out.
//
// A contender consumes until its standard input ends. It answers each line there with a [Sample], as a line of JSON.
package contender
