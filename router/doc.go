// Package router decides where a key belongs.
//
// It holds pure functions of a key's bytes, and knows nothing of clients, codecs or state.
package router
