// Package agenda keeps, for each key, entries that are sorted by event time and removed when they fall due. Windows and
// joins are made of it. It uses only what any processor may: a map, a value and event-time timers.
//
// It owns how those entries are stored, and must not know what they mean.
package agenda
