package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/perkey/perkey/driver/franz"
	"github.com/perkey/perkey/internal/kafka"
	"github.com/perkey/perkey/internal/wait"
)

// transactionTimeout is also how long a killed command holds up readers, unless it is run again.
const transactionTimeout = 30 * time.Second

// Writer writes to an app's topics in transactions.
type Writer struct {
	client     kafka.Client
	transactor kafka.Transactor
}

// NewWriter fences the app's last writer for the same job and settles its transaction. So read what is to be done only
// afterwards, and a command that was killed, or is still running elsewhere, cannot do it too.
func (a App) NewWriter(ctx context.Context, job string) (*Writer, error) {
	config := a.Config
	// The app's ACL covers this ID, and no member's instance ID has a slash.
	config.TransactionalID, config.TransactionTimeout = a.Prefix+"-cli/"+job, transactionTimeout
	config.Compression = "snappy"
	client, err := franz.Driver().Open(config)
	if err != nil {
		return nil, err
	}
	w := &Writer{client: client, transactor: client.(kafka.Transactor)}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if err = w.transactor.Abort(ctx); err == nil {
			return w, nil
		}
		if kafka.Fatal(err) || wait.Sleep(ctx, pollInterval) != nil {
			client.Close()
			return nil, err
		}
	}
}

// Write writes all of the messages or none. After an error, which of the two is not known, and the writer is of no
// further use.
func (w *Writer) Write(ctx context.Context, messages []kafka.Message) error {
	if err := ctx.Err(); err != nil || len(messages) == 0 {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, 2*transactionTimeout)
	defer cancel()
	err := w.transactor.Begin(limited)
	if err == nil {
		_, err = w.client.Produce(limited, messages)
	}
	if err == nil {
		err = w.transactor.End(limited)
	}
	if err == nil {
		return nil
	}
	// Aborting spares readers the timeout. But it can take the ID back, so a writer that may be fenced must not.
	if _, refused := errors.AsType[*kafka.RefusedError](err); refused || ctx.Err() != nil {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = w.transactor.Abort(brief)
	}
	return fmt.Errorf("writing a transaction: %w", err)
}

// Close ends the writer's connection.
func (w *Writer) Close() { w.client.Close() }
