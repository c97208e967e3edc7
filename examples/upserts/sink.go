//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/perkey/perkey"
	"github.com/perkey/perkey/actors"
	"github.com/perkey/perkey/codec"
)

const createTable = `CREATE TABLE IF NOT EXISTS stock (
	product text PRIMARY KEY, quantity bigint NOT NULL CHECK (quantity >= 0), log_offset bigint NOT NULL)`

// doc:start sink
// A statement may change a row only once, so it takes each product's last record. The offset makes a repeat harmless.
const upsert = `
	INSERT INTO stock
	SELECT DISTINCT ON (product) *
	FROM unnest($1::text[], $2::bigint[], $3::bigint[]) AS r(product, quantity, log_offset)
	ORDER BY product, log_offset DESC
	ON CONFLICT (product) DO UPDATE SET quantity = excluded.quantity, log_offset = excluded.log_offset
	WHERE stock.log_offset < excluded.log_offset`

func stockSink(db *pgxpool.Pool) actors.Factory[string, int64] {
	write := func(ctx context.Context, records []actors.Record[string, int64]) error {
		var products []string
		var quantities, offsets []int64
		for _, r := range records {
			products = append(products, r.Key)
			quantities, offsets = append(quantities, r.Value), append(offsets, r.Offset)
		}
		_, err := db.Exec(ctx, upsert, products, quantities, offsets)
		// The classes 22 and 23 blame the data. The server's own message could quote it.
		if e, ok := errors.AsType[*pgconn.PgError](err); ok &&
			(strings.HasPrefix(e.Code, "22") || strings.HasPrefix(e.Code, "23")) {
			return actors.Permanent(fmt.Errorf("the row was refused with SQLSTATE %s", e.Code))
		}
		return err
	}
	return actors.Sink(500, 20*time.Millisecond, write)
}

// doc:end

// newApp copies the topic NAME-levels into the table.
func newApp(name, brokers string, db *pgxpool.Pool) (*perkey.App, error) {
	return perkey.New(name, perkey.Brokers(brokers),
		perkey.Input(name+"-levels", codec.String(), codec.JSON[int64](), stockSink(db)),
		perkey.Concurrency(1000), // each key of a write takes up a handler
		perkey.OnFailure(perkey.DeadLetter(name+"-refused")))
}
