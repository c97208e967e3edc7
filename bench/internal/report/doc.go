// Package report keeps the benchmark's results, holds them against the targets, and draws them. It runs nothing.
package report
