// Package wait has the sleep that ends with its context. It knows nothing of perkey, or of the simulator's clock.
package wait
