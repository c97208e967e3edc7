// Package lab is what benchmarks share: topics to fill, a bare poll loop to compare with, apps to run, and the
// arithmetic of their figures. It uses only perkey's public API.
package lab
