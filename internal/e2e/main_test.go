package e2e

import (
	"testing"

	"github.com/perkey/perkey/internal/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
