//go:build kafka

package kafkago

import (
	"testing"

	"github.com/perkey/perkey/internal/drivertest"
	"github.com/perkey/perkey/internal/kafkarig"
)

func TestOnKafka(t *testing.T) { testOn(t, kafkarig.Brokers(t)) }

func TestConformanceOnKafka(t *testing.T) { drivertest.Run(t, Driver(nil), kafkarig.Brokers(t)) }
