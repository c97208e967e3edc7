// Package jvm builds and starts the contenders that run on the JVM, and holds their settings. They follow the protocol
// of package contender. It must not know which workloads there are.
package jvm
