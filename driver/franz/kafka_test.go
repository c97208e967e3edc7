//go:build kafka

package franz_test

import (
	"testing"

	"github.com/perkey/perkey/driver/franz"
	"github.com/perkey/perkey/internal/drivertest"
	"github.com/perkey/perkey/internal/kafkarig"
)

func TestConformsOnKafka(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, franz.Driver(), kafkarig.Brokers(t))
}
