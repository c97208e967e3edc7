package wait

import (
	"context"
	"time"
)

// Sleep returns nil after d, or the error of ctx as soon as that ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
