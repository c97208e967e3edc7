package storetest_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/perkey/perkey/persistence"
	"github.com/perkey/perkey/persistence/storetest"
)

// faulty is the memory backend with one fault, which is named for the check that should find it.
type faulty struct {
	persistence.Backend
	persistence.Store
	fault string
}

func (f faulty) Open(name string) (persistence.Store, error) {
	var err error
	f.Store, err = f.Backend.Open(name)
	return f, err
}

func (f faulty) Scan(key, from, to string, limit int) ([]persistence.Entry, error) {
	if f.fault == "ScanKeepsItsBoundsAndLimit" && to != "" {
		to += "\x00"
	}
	return f.Store.Scan(key, from, to, limit)
}

func (f faulty) Apply(writes []persistence.Write, checkpoint []byte) error {
	writes = slices.Clone(writes)
	switch f.fault {
	case "WritesApplyInOrder", "AgreesWithAModel":
		slices.Reverse(writes)
	case "KeysAndNamesAreArbitraryBytes":
		writes = slices.DeleteFunc(writes, func(w persistence.Write) bool { return w.Key == "" })
	case "ValuesNeverChangeOnceHandedOver":
		old, _ := f.Checkpoint()
		checkpoint = append(old[:0], checkpoint...)
	}
	return f.Store.Apply(writes, checkpoint)
}

// The suite has to fail, so it runs in a child process.
func TestSuiteFindsFaults(t *testing.T) {
	const variable = "STORETEST_FAULT"
	if fault := os.Getenv(variable); fault != "" {
		run := storetest.Run
		if fault == "CloseKeepsAllOrNothing" {
			run = storetest.RunDurable
		}
		run(t, func(*testing.T) persistence.Backend { return faulty{Backend: persistence.Memory(), fault: fault} })
		return
	}
	for _, fault := range []string{
		"WritesApplyInOrder", "AgreesWithAModel", "KeysAndNamesAreArbitraryBytes", "ScanKeepsItsBoundsAndLimit",
		"ValuesNeverChangeOnceHandedOver", "CloseKeepsAllOrNothing",
	} {
		child := exec.Command(os.Args[0], "-test.run", t.Name()+"/"+fault)
		child.Env = append(os.Environ(), variable+"="+fault)
		out, err := child.CombinedOutput()
		require.Error(t, err, fault)
		require.Contains(t, string(out), "--- FAIL: "+t.Name()+"/"+fault)
	}
}
