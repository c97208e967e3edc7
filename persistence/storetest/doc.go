// Package storetest checks that a [persistence.Backend] keeps the contract that perkey relies on. Call [Run] or
// [RunDurable] from a test, preferably under the race detector.
//
// It sees a backend only through its interface, so it cannot crash or damage one. Test for yourself that a crash undoes
// only whole calls to Apply, and that Open reports unreadable files as [persistence.ErrDamaged].
package storetest
