// Package race holds the workloads, and runs contenders through them: each in a process of its own, in turn, round
// after round. It checks their work and takes their figures. It must not know the targets.
package race
