package persistence_test

import (
	"testing"

	"github.com/perkey/perkey/persistence"
	"github.com/perkey/perkey/persistence/storetest"
)

func TestMemoryKeepsTheStoreContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) persistence.Backend { return persistence.Memory() })
}
