package persistence

import "errors"

// ErrDamaged marks a store whose files cannot be read as they are.
var ErrDamaged = errors.New("local store is damaged")
